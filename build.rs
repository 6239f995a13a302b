//! Links `swb` at a fixed address on Linux. Relocating a position-independent binary of this size
//! dirties over a hundred pages on every run, which is a third of what a warm `swb call` costs.

fn main() {
    let target = |key: &str| std::env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if target("OS") == "linux" && target("ENV") == "gnu" {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
