use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use expweaver_pretrained::{HubOptions, Pretrained, Result};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

pub const MODEL: &str = "tests/tiny";
pub const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

pub enum Behaviour {
    /// Like a mirror, whose 404 does not name the commit.
    Serve(PathBuf),
    Refuse {
        status: u16,
        code: &'static str,
    },
    HangUp,
}

/// A Hub on loopback, with an empty cache of its own.
pub struct FakeHub {
    pub options: HubOptions,
    requests: Receiver<String>,
    _cache: TempDir,
}

impl FakeHub {
    pub fn serving(folder: &Path) -> Self {
        Self::start(Behaviour::Serve(folder.to_owned()))
    }

    pub fn start(behaviour: Behaviour) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let cache = TempDir::new().unwrap();
        let options = HubOptions {
            cache_dir: cache.path().to_owned(),
            endpoint: format!("http://{}", listener.local_addr().unwrap()),
            offline: false,
        };
        let (log, requests) = mpsc::channel();
        thread::spawn(move || {
            for stream in listener.incoming() {
                answer(stream.unwrap(), &behaviour, &log).unwrap();
            }
        });
        Self { options, requests, _cache: cache }
    }

    pub fn open(&self) -> Result<Pretrained> {
        Pretrained::open_with(MODEL, &self.options)
    }

    pub fn cached_repo(&self) -> PathBuf {
        self.options.cache_dir.join("models--tests--tiny")
    }

    /// The requests since the last call, each as a method and a file name.
    pub fn requests(&self) -> Vec<String> {
        self.requests.try_iter().collect()
    }

    /// The files whose content was asked for since the last call.
    pub fn downloads(&self) -> Vec<String> {
        let file = |request: &String| Some(request.strip_prefix("GET ")?.to_owned());
        self.requests().iter().filter_map(file).collect()
    }
}

fn answer(mut stream: TcpStream, behaviour: &Behaviour, log: &Sender<String>) -> io::Result<()> {
    let lines = BufReader::new(&stream).lines().map_while(io::Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let words: Vec<&str> = head[0].split(' ').collect();
    let (method, file) = (words[0], words[1].rsplit('/').next().unwrap());
    log.send(format!("{method} {file}")).unwrap();

    let (status, headers, body) = match behaviour {
        Behaviour::HangUp => return Ok(()),
        Behaviour::Refuse { status, code } => {
            (*status, format!("x-error-code: {code}\r\n"), Vec::new())
        }
        Behaviour::Serve(folder) => match fs::read(folder.join(file)) {
            Ok(body) => {
                let etag = hex::encode(Sha256::digest(&body));
                (200, format!("etag: \"{etag}\"\r\nx-repo-commit: {COMMIT}\r\n"), body)
            }
            Err(_) => (404, String::new(), Vec::new()),
        },
    };
    let length = body.len();
    let head = format!("{headers}content-length: {length}\r\nconnection: close\r\n");
    stream.write_all(format!("HTTP/1.1 {status} Reply\r\n{head}\r\n").as_bytes())?;
    if method == "GET" {
        stream.write_all(&body)?;
    }
    Ok(())
}
