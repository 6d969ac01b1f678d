//! What only the server store has to do: cope with addresses, keys and links.

use std::io::Write;
use std::net::TcpListener;
use std::thread;
use std::time::{Duration, Instant};

use expweaver_store::{ServerStore, Store, StoreError};
use qdrant_client::Qdrant;
use qdrant_client::qdrant::{
    CreateCollectionBuilder, Distance, UpdateStatus, VectorParamsBuilder, VectorsConfigBuilder,
};
use tokio::runtime::Runtime;

use crate::front::{API_KEY, Front};
use crate::relay::{Line, Relay};
use crate::{contents, entries, ids};

const DEADLINE: Duration = Duration::from_secs(6);

fn connect(url: &str) -> Result<ServerStore, StoreError> {
    ServerStore::connect_with_deadline(url, Some(API_KEY), "bank", DEADLINE)
}

fn bank_of_eight(url: &str) -> ServerStore {
    let mut store = connect(url).unwrap();
    store.reset(4).unwrap();
    store.write(&entries(1..9, 4), &[]).unwrap();
    store
}

fn assert_unreachable(url: &str) {
    let error = connect(url).unwrap_err();
    assert!(matches!(error, StoreError::Unreachable { .. }), "{error}");
    assert!(error.to_string().contains(url), "{error}");
}

#[test]
fn an_address_with_no_server_fails_at_connect_and_is_named() {
    // Bound, so that nothing else can take the port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    assert_unreachable(&format!("http://{}", socket.local_addr().unwrap()));
}

#[test]
fn a_port_that_speaks_plain_http_fails_at_connect() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        let (mut client, _) = listener.accept()?;
        client.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n")
    });
    assert_unreachable(&url);
}

/// Getting as far as a failed handshake shows that rustls found a crypto provider.
#[test]
fn an_https_url_never_falls_back_to_plain_text() {
    let front = Front::start();
    assert_unreachable(&format!("https://{}", front.address()));
}

#[test]
fn a_malformed_url_is_refused_with_an_example() {
    for url in ["", "localhost:6334", "grpc://localhost", "http://a b"] {
        let message = connect(url).unwrap_err().to_string();
        assert!(message.contains("such as http://"), "{url}: {message}");
    }
}

#[test]
fn a_missing_or_wrong_key_fails_at_connect() {
    let front = Front::start();
    for key in [None, Some(""), Some("wrong")] {
        let result = ServerStore::connect(&front.url(), key, "bank");
        assert!(matches!(result, Err(StoreError::Denied { .. })), "{key:?}");
    }
    let from_a_file = format!("{API_KEY}\n");
    assert!(ServerStore::connect(&front.url(), Some(&from_a_file), "bank").is_ok());
}

#[test]
fn the_key_appears_in_no_error_and_no_debug_output() {
    let front = Front::start();
    let (url, address) = (front.url(), front.address());
    for (url, key) in [
        (url.clone(), API_KEY.to_owned()),
        (url.clone(), format!("{API_KEY}-wrong")),
        (url.clone(), format!("{API_KEY}\nx")),
        (url, format!("{API_KEY}é")),
        (format!("http://u:{API_KEY}@{address}"), String::new()),
        (format!("http://{address}/?key={API_KEY}"), String::new()),
    ] {
        let shown = match ServerStore::connect(&url, Some(&key), "bank") {
            Ok(store) => format!("{store:?}"),
            Err(error) => format!("{error} {error:?}"),
        };
        assert!(!shown.contains(API_KEY), "{shown}");
    }
}

#[test]
fn a_second_client_finds_the_bank_and_other_collections_are_separate() {
    let front = Front::start();
    bank_of_eight(&front.url());
    let mut other = ServerStore::connect(&front.url(), Some(API_KEY), "other").unwrap();
    other.reset(2).unwrap();
    other.delete_collection().unwrap();

    let mut second = connect(&front.url()).unwrap();
    second.write(&entries(9..10, 4), &[]).unwrap();
    assert_eq!(contents(&second), entries(1..10, 4));
}

#[test]
fn a_collection_that_is_not_a_bank_is_refused_before_it_can_be_reset() {
    let front = Front::start();
    let mut vectors = VectorsConfigBuilder::default();
    vectors.add_named_vector_params("image", VectorParamsBuilder::new(4, Distance::Dot));
    let request = CreateCollectionBuilder::new("bank").vectors_config(vectors);
    let config = Qdrant::from_url(&front.url()).api_key(API_KEY);
    let client = config.skip_compatibility_check().build().unwrap();
    let runtime = Runtime::new().unwrap();
    runtime.block_on(client.create_collection(request)).unwrap();

    let message = connect(&front.url()).unwrap_err().to_string();
    assert!(message.contains("something other than a bank"), "{message}");
}

#[test]
fn a_write_that_the_server_did_not_complete_is_an_error() {
    let front = Front::start();
    let mut store = bank_of_eight(&front.url());
    front.answer_writes_with(UpdateStatus::WaitTimeout);
    let added = entries(9..10, 4);
    for result in [store.write(&added, &[]), store.write(&[], &ids(1..2))] {
        assert!(result.unwrap_err().to_string().contains("WaitTimeout"));
    }
}

#[test]
fn a_server_restart_loses_and_duplicates_nothing() {
    let front = Front::start();
    let relay = Relay::to(front.address());
    let mut store = bank_of_eight(&relay.url());

    relay.set(Line::Cut);
    let result = store.write(&entries(9..12, 4), &ids(1..4));
    assert!(matches!(result, Err(StoreError::Unreachable { .. })));
    front.reload();
    relay.set(Line::Up);

    store.write(&entries(9..12, 4), &ids(1..4)).unwrap();
    assert_eq!(contents(&store), entries(4..12, 4));
}

#[test]
fn a_silent_link_errors_before_the_deadline_and_then_reconnects() {
    let front = Front::start();
    let relay = Relay::to(front.address());
    let store = bank_of_eight(&relay.url());

    relay.set(Line::Silent);
    let start = Instant::now();
    assert!(matches!(store.count(), Err(StoreError::Unreachable { .. })));
    assert!(start.elapsed() < DEADLINE, "keepalives did not notice");

    relay.set(Line::Up);
    assert_eq!(store.count().unwrap(), 8);
}

#[test]
fn a_server_that_answers_pings_but_no_request_meets_the_deadline() {
    let front = Front::start();
    let store = bank_of_eight(&front.url());
    let stalled = front.stall();
    let message = store.count().unwrap_err().to_string();
    assert!(message.contains("did not reply within 6s"), "{message}");
    drop(stalled);
    assert_eq!(store.count().unwrap(), 8);
}

#[test]
fn the_store_can_be_used_and_dropped_inside_another_runtime() {
    let front = Front::start();
    let url = front.url();
    Runtime::new().unwrap().block_on(async {
        let on_blocking_thread = tokio::task::spawn_blocking(move || {
            drop(bank_of_eight(&url));
            connect(&url).unwrap()
        });
        assert_eq!(on_blocking_thread.await.unwrap().count().unwrap(), 8);
    });
}
