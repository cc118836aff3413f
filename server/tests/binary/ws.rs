//! `insula ws`, and the kubeconfigs that it works through.

use std::fs;

use insula_apis::codec::yaml;
use insula_e2e::*;
use tempfile::TempDir;

use crate::process::{Process, complaint_of, insula, output_of, utf16};

#[test]
fn create_use_and_tree_walk_the_workspaces() -> Result<()> {
    let folder = TempDir::new()?;
    let server = Process::start(folder.path())?;
    for (words, place) in [
        ("ws create org --enter", "root:org"),
        ("ws create team --type team --enter", "root:org:team"),
        ("ws create ../other --enter", "root:org:other"),
        ("ws use -", "root:org:team"),
        ("ws use ..", "root:org"),
        ("ws use :root", "root"),
        ("ws use org:team", "root:org:team"),
    ] {
        let printed = server.run(words)?;
        assert!(printed.contains(&format!("Current workspace is '{place}'")), "{words}: {printed}");
    }
    assert_eq!(server.run("ws tree :root")?, "root\n└── org\n    ├── other\n    └── team\n");

    for (words, cause) in [
        ("ws use absent", "\"root:org:team:absent\" not found; `insula ws tree :root`"),
        ("ws create :root:org", "already exists"),
        ("ws create Shop", "not a workspace name"),
    ] {
        let complaint = complaint_of(&mut server.command(words))?;
        assert!(complaint.contains(cause), "{words}: {complaint}");
    }
    server.run("ws create :root:org --ignore-existing")?;
    assert_eq!(server.run("ws tree")?, "root:org:team\n");
    Ok(())
}

#[test]
fn the_administrator_stays_in_a_workspace_when_the_port_changes() -> Result<()> {
    let folder = TempDir::new()?;
    Process::start(folder.path())?.run("ws create shop --enter")?;
    assert_eq!(Process::start(folder.path())?.run("ws tree")?, "root:shop\n");
    Ok(())
}

#[tokio::test]
async fn a_tree_goes_on_past_a_workspace_that_is_closed() -> Result<()> {
    let folder = TempDir::new()?;
    let server = Process::start(folder.path())?;
    for path in ["shop", "shop:closed", "shop:closed:inner", "shop:open", "shop:open:inner"] {
        server.run(&format!("ws create {path}"))?;
    }
    let inactive = json!({"metadata": {"annotations": {"internal.kcp.io/inactive": "true"}}});
    let closed = server.root().await?.at("root:shop:closed");
    closed.patch("/apis/core.kcp.io/v1alpha1/logicalclusters/cluster", inactive).await?;
    assert_eq!(
        server.run("ws tree shop")?,
        "root:shop\n├── closed (you may not list what is below it)\n└── open\n    └── inner\n"
    );
    Ok(())
}

#[test]
fn kubeconfigs_work_as_people_save_them() -> Result<()> {
    let folder = TempDir::new()?;
    let server = Process::start(folder.path())?;
    server.run("ws create shop")?;
    let text = fs::read_to_string(&server.kubeconfig)?;
    let config = yaml::parse(text.as_bytes()).map_err(anyhow::Error::msg)?.value;
    let mut with_ca_file = config.clone();
    for cluster in with_ca_file["clusters"].as_array_mut().context("no clusters")? {
        let by_file =
            json!({"certificate-authority-data": null, "certificate-authority": "keys/ca.crt"});
        *cluster = cluster.take().with(json!({"cluster": by_file}));
    }
    let file = folder.path().join("saved");
    let run = |words| output_of(insula(words).arg("--kubeconfig").arg(&file));
    for saved in [
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
        format!("# From the wiki.\n---\n{text}"),
        format!("{config:#}"),
        yaml::print(&with_ca_file),
    ] {
        for bytes in [utf16(saved.trim_start_matches('\u{feff}')), saved.into_bytes()] {
            fs::write(&file, bytes)?;
            run("ws use shop")?;
            assert_eq!(run("ws tree")?, "root:shop\n");
        }
    }

    let token = config["users"][0]["user"]["token"].as_str().context("no token")?;
    fs::write(folder.path().join("token"), format!("{token}\r\n"))?;
    let mut with_token_file = config.clone();
    with_token_file["users"][0]["user"] = json!({"tokenFile": "token"});
    fs::write(&file, with_token_file.to_string())?;
    assert_eq!(run("ws tree")?, "root\n└── shop\n");

    fs::write(&file, text.replace("token:", "token: a:"))?;
    let complaint = run("ws tree").err().context("it was read")?.to_string();
    assert!(complaint.contains("cannot read") && complaint.lines().count() == 1, "{complaint}");
    assert!(complaint_of(&mut insula("ws tree"))?.contains("set KUBECONFIG"));
    Ok(())
}

#[test]
fn use_loses_nothing_of_the_users_file() -> Result<()> {
    let folder = TempDir::new()?;
    let server = Process::start(folder.path())?;
    let text = fs::read_to_string(&server.kubeconfig)?;
    let theirs = "users:\n- name: '007' # mine\n  user: {token: 'a #b', unknown: [1]}\n";
    let own = format!("# Ask Ann.\nextra: {{a: b}}\n{}", text.replace("users:\n", theirs));
    fs::write(&server.kubeconfig, &own)?;
    server.run("ws create shop --enter")?;
    server.run("ws use ..")?;

    let after = fs::read_to_string(&server.kubeconfig)?;
    assert!(after.starts_with("# Ask Ann.\n# mine\napiVersion"), "{after}");
    let [before, after] = [own, after].map(|it| yaml::parse(it.as_bytes()).unwrap().value);
    assert_eq!([&after["users"], &after["extra"]], [&before["users"], &before["extra"]]);

    let joined = format!("{text}---\n{theirs}");
    fs::write(&server.kubeconfig, &joined)?;
    assert!(complaint_of(&mut server.command("ws use shop"))?.contains("a file of its own"));
    assert_eq!(fs::read_to_string(&server.kubeconfig)?, joined);
    Ok(())
}

#[test]
fn of_several_kubeconfigs_the_first_takes_the_change() -> Result<()> {
    let folder = TempDir::new()?;
    let server = Process::start(folder.path())?;
    let (own, before) = (folder.path().join("own"), fs::read(&server.kubeconfig)?);
    // As kubectl leaves a file with nothing in it.
    fs::write(&own, "apiVersion: v1\nclusters: null\ncurrent-context: \"\"\nkind: Config\n")?;
    let paths = std::env::join_paths([&folder.path().join("absent"), &own, &server.kubeconfig])?;
    let run = |words| output_of(insula(words).env("KUBECONFIG", &paths));

    run("ws create shop --enter")?;
    assert_eq!(run("ws tree")?, "root:shop\n");
    assert_eq!(fs::read(&server.kubeconfig)?, before);
    Ok(())
}

#[tokio::test]
async fn create_waits_for_initializers_and_why_names_a_terminator() -> Result<()> {
    let folder = TempDir::new()?;
    let server = Process::start(folder.path())?;
    let root = server.root().await?;
    root.create(workspace_type("shop", json!({"initializer": true, "terminator": true}))).await?;
    let mut create = server.command("ws create web --type :root:shop");
    let creating = std::thread::spawn(move || output_of(&mut create));
    let web = root.until(workspace("web"), |_| true).await?;
    assert!(!creating.is_finished());
    let (url, id) = ("services/initializingworkspaces/root:shop", web.text("/spec/cluster"));
    let status = format!("{url}/clusters/{id}/{LOGICAL_CLUSTER}/status");
    root.at("").patch(status, json!({"status": {"initializers": []}})).await?;
    let printed = creating.join().ok().context("it panicked")??;
    assert_eq!(printed, "Workspace \"web\" (type root:shop) is ready to use.\n");

    root.delete(&web).await?;
    let answer = server.run("why workspace/web")?;
    assert!(answer.contains("held by terminator root:shop"), "{answer}");
    assert!(answer.ends_with("\nTerminator root:shop holds 1 object.\n"), "{answer}");
    Ok(())
}
