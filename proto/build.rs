fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=expweaver");
    let services = ["bank", "coordinator", "learner", "rollout", "summarizer"];
    let files = protox::compile(services.map(|name| format!("expweaver/v1/{name}.proto")), ["."])?;
    tonic_prost_build::configure().bytes(".").btree_map(".").compile_fds(files)?;
    Ok(())
}
