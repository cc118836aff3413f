//! `insula graph` and `insula why`.

use insula_e2e::*;
use tempfile::TempDir;

use crate::process::{Process, complaint_of};

#[tokio::test]
async fn graph_shows_a_binding_in_every_form() -> Result<()> {
    let folder = TempDir::new()?;
    let server = Process::start(folder.path())?;
    let root = server.root().await?;
    let binding = namespaced("insula.dev/v1alpha1", "SinkBinding", "b").with(json!({"spec": {
        "subject": {"apiVersion": "v1", "kind": "Pod", "name": "p"},
        "sink": {"ref": {"apiVersion": "v1", "kind": "Service", "name": "s"}},
    }}));
    root.create_all([pod_requesting("p", "1"), binding.clone()]).await?;
    root.until(&binding, |it| it.condition("Ready").is_object()).await?;
    let tree = [
        "SinkBinding/b in namespace default: Ready=False (SinkNotFound)",
        "├── subject Pod/p in namespace default",
        "└── sink Service/s in namespace default: does not exist",
    ];
    assert_eq!(server.run("graph")?.lines().collect::<Vec<_>>(), tree);
    assert!(server.run("graph -o dot")?.contains("n0 -> n2 [style=dotted, label=sink];"));
    let json: Value = serde_json::from_str(&server.run("graph -o json")?)?;
    assert_eq!(json["edges"][0], json!({"from": 0, "to": 1, "type": "Binds"}));
    Ok(())
}

#[tokio::test]
async fn graph_foretells_a_deletion_and_why_explains_it() -> Result<()> {
    let folder = TempDir::new()?;
    let server = Process::start(folder.path())?;
    server.run("ws create shop --enter")?;
    let shop = server.root().await?.at("root:shop");
    shop.create(namespace("web")).await?;
    let owner = shop.create(config_map("site").in_namespace("web")).await?;
    let held = secret("key").in_namespace("web").owned_by(&owner, true).held_by(HOLD);
    let held = shop.create(held).await?;

    let tree = "ConfigMap/site in namespace web\n└── Secret/key in namespace web\n";
    assert_eq!(server.run("graph")?, tree);
    assert_eq!(server.run("graph secrets key -n web")?, tree);
    assert!(server.run("graph -o dot")?.contains("n0 -> n1 [style=bold];"));
    let json: Value = serde_json::from_str(&server.run("graph cm/site -n web -o json")?)?;
    assert_eq!(json["edges"], json!([{"from": 0, "to": 1, "type": "Owns", "blocks": true}]));
    let forecast = |flags| server.run(&format!("graph cm/site -n web --if-deleted {flags}"));
    assert!(forecast("")?.ends_with("2 objects would be deleted.\n"));
    assert!(
        forecast("--cascade=orphan")?.contains("key in namespace web: would stay, with no owner")
    );
    assert!(server.run("why ns/web")?.ends_with("It is not being deleted.\n"));

    shop.delete(namespace("web")).await?;
    shop.until(&held, Object::is_terminating).await?;
    let answer = server.run("why ns/web")?;
    assert!(answer.contains("└── Secret/key in namespace web: terminating since"), "{answer}");
    assert!(answer.ends_with("Finalizer example.com/hold holds 1 object.\n"), "{answer}");

    for (words, cause) in [
        ("why web", "KIND/NAME"),
        ("why gadget/web", "resource type \"gadget\""),
        ("why secret/key", "secrets \"key\" not found"),
    ] {
        let complaint = complaint_of(&mut server.command(words))?;
        assert!(complaint.contains(cause), "{words}: {complaint}");
    }
    Ok(())
}
