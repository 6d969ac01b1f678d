//! Training with the bank on a server: the store tests' stand-in for Qdrant, on real sockets.

#[allow(dead_code, reason = "the store's own tests use the rest")]
#[path = "../crates/store/tests/store/front/mod.rs"]
mod front;

use qdrant_client::Qdrant;
use tokio::runtime::Runtime;

use crate::ending::Ending;
use crate::process::Launch;
use crate::sandbox::{ENDLESS, Sandbox};
use front::{API_KEY, Front};

fn with_client<T>(front: &Front, work: impl AsyncFnOnce(Qdrant) -> T) -> T {
    let connect =
        || Qdrant::from_url(&front.url()).api_key(API_KEY).skip_compatibility_check().build();
    Runtime::new().unwrap().block_on(async { work(connect().unwrap()).await })
}

fn collections(front: &Front) -> Vec<String> {
    let listed = with_client(front, async |client| client.list_collections().await.unwrap());
    listed.collections.into_iter().map(|collection| collection.name).collect()
}

#[test]
fn a_server_that_freezes_and_reloads_gives_the_embedded_result_in_one_collection() {
    let (sandbox, front) = (Sandbox::new(), Front::start());
    let evicting = "memory.capacity=10";
    let mut command = sandbox.train("served", &[ENDLESS, evicting]);
    command.args(["--qdrant-url", &front.url(), "--timeout", "2"]).env("QDRANT_API_KEY", API_KEY);
    let mut training = command.start();
    training.wait_for_steps(3);
    let frozen = front.stall();
    crate::process::wait_until("the job recovers", || {
        let marker = std::fs::read(sandbox.path("served/run.json")).unwrap();
        serde_json::from_slice::<serde_json::Value>(&marker).unwrap()["epoch"] != 1
    });
    drop(frozen);
    front.reload();
    training.wait_for_steps(training.steps_taken() + 3);
    let stopped = training.signal(libc::SIGINT);

    let result = stopped.json();
    let unbroken = Ending::reach(
        &sandbox,
        "embedded",
        &[&format!("train.steps={}", result["steps"]), evicting],
    );
    Ending::read(&sandbox, "served", result["weights_sha256"].as_str().unwrap())
        .assert_is(&unbroken, "served");
    assert_eq!(collections(&front).len(), 1);
    assert!(!stopped.stderr.contains(API_KEY) && !sandbox.path("served/bank").exists());
}

#[test]
fn a_wrong_address_or_key_fails_at_start_up_and_is_named() {
    let (sandbox, front) = (Sandbox::new(), Front::start());
    // Bound, so that nothing else can take the port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let nobody = format!("http://{}", socket.local_addr().unwrap());
    for (url, words) in [(nobody, "no answer"), (front.url(), "API key")] {
        let mut command = sandbox.train("run", &[]);
        command
            .args(["--qdrant-url", &url])
            .env("QDRANT_API_KEY", "not-the-key")
            .finish()
            .failed(1, &[&url, words]);
    }
    assert!(!sandbox.path("run").exists());
}
