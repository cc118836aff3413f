//! Where a Secret's data must not show: on disk, in errors and in the log.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;

use insula_e2e::*;
use tempfile::TempDir;

use crate::process::{Process, complaint_of, insula, output_of, start_command};

/// Digits, so that it can also be sent as a number.
const PLAIN: &str = "731946285073";
const ENCODED: &str = "NzMxOTQ2Mjg1MDcz";

fn shows_data(text: &str) -> bool {
    text.contains(PLAIN) || text.contains(ENCODED)
}

#[tokio::test]
async fn the_key_can_live_elsewhere_be_missed_and_be_rotated() -> Result<()> {
    let folder = TempDir::new()?;
    let (data, keys) = (folder.path().join("data"), folder.path().join("vault/keys"));
    let start = || {
        let mut command = start_command(&data, "127.0.0.1:0");
        command.arg("--encryption-key-file").arg(&keys).stderr(std::process::Stdio::piped());
        command
    };
    let server = Process::spawn(&mut start())?;
    let pin = secret("pin").with(json!({"stringData": {"pin": PLAIN}}));
    let pin = server.root().await?.create(pin).await?;
    drop(server);
    assert!(!shows_data(&String::from_utf8_lossy(&fs::read(data.join("store/db"))?)));

    let needed = fs::read_to_string(data.join("store/fingerprints"))?;
    let complaint = complaint_of(&mut start_command(&data, "127.0.0.1:0"))?;
    assert!(complaint.contains("keys/encryption.keys"), "{complaint}");
    assert!(complaint.contains(needed.trim()), "{complaint}");
    assert!(!data.join("keys/encryption.keys").exists());
    complaint_of(insula("rotate-key --data-dir").arg(&data))?;

    let old = fs::read_to_string(&keys)?;
    output_of(insula("rotate-key --encryption-key-file").arg(&keys))?;
    assert_eq!(keys.metadata()?.permissions().mode() & 0o777, 0o600);
    let both = fs::read_to_string(&keys)?;
    drop(Process::spawn(&mut start())?);
    fs::write(&keys, both.strip_prefix(&old).context("the old key is gone")?)?;
    let server = Process::spawn(&mut start())?;
    assert_eq!(server.root().await?.get(&pin).await?, pin);
    Ok(())
}

/// A method, a media type and a body, in which `@` stands for the data and `%` for its base64.
const MISTAKES: &str = r#"
    POST json {HEAD,"stringData":{"bad key":"@"}}
    POST json {HEAD,"stringData":{"a":@}}
    POST json {HEAD,"stringData":"@"}
    POST json {HEAD,"data":{"a":"@!"}}
    POST json {HEAD,"data":{"a":[@]}}
    POST json {HEAD,"data":{"a":@}}
    POST json {HEAD,"data":{"a":%}}
    POST json {HEAD,"data":{"a":"%","a":"%"},"date":{"a":"%"}}
    POST json {HEAD,"type":"kubernetes.io/dockerconfigjson","data":{".dockerconfigjson":"%"}}
    POST json {HEAD,"type":"kubernetes.io/tls","data":{"tls.key":"%"}}
    POST json {"apiVersion":"v1","kind":"ConfigMap","data":{"a":"%"}}
    POST yaml {HEAD, stringData: {a: !!bool @}}
    POST yaml {HEAD, stringData: {a: *@}}
    POST yaml {HEAD, stringData: {a: !@!x y}}
    POST yaml {HEAD, stringData: {a: "@\q"}}
    POST yaml {HEAD, stringData: {a: "@
    PUT json {HEAD,"immutable":true,"stringData":{"b":"@"}}
    PUT json {HEAD,"type":"other","data":{"a":"%"}}
    PATCH merge-patch+json {"data":{"a":null}}
    PATCH merge-patch+json {"data":{"b":"@!"}}
    PATCH merge-patch+json {"stringData":{"b":@}}
    PATCH merge-patch+json {"immutable":"yes"}
    PATCH merge-patch+json "@"
    PATCH strategic-merge-patch+json {"$patch":"typo","stringData":{"a":"@"}}
    PATCH strategic-merge-patch+json {"data":{"$patch":"typo","a":"%"}}
    PATCH strategic-merge-patch+json {"$setElementOrder/stringData":["a"],"stringData":["@"]}
    PATCH strategic-merge-patch+json {"$setElementOrder/data":["a"]}
    PATCH json-patch+json [{"op":"test","path":"/data/a","value":"@"}]
    PATCH json-patch+json [{"op":"add","path":"/data/a/b","value":"%"}]
    PATCH json-patch+json [{"op":"move","from":"/data/a","path":"/immutable"}]
    PATCH json-patch+json {"data":{"a":"%"}}
    PATCH apply-patch+yaml {HEAD, data: {a: %AAAA}}
    PATCH apply-patch+yaml {HEAD, stringData: {a: @}}
    PATCH apply-patch+yaml {HEAD, stringData: {a: {b: "@"}}}
    PATCH apply-patch+yaml {HEAD, stringData: "a=@"}
    PATCH apply-patch+yaml {HEAD, data: [%]}
    PATCH apply-patch+yaml {HEAD, data: {b: "@!"}}
    PATCH apply-patch+yaml {HEAD, date: {b: %}}
"#;

#[tokio::test]
async fn no_refusal_and_no_log_line_quotes_a_secret() -> Result<()> {
    let folder = TempDir::new()?;
    let log = folder.path().join("log");
    let mut start = start_command(&folder.path().join("data"), "127.0.0.1:0");
    let server = Process::spawn(start.stderr(File::create(&log)?))?;
    let root = server.root().await?;
    let pin = secret("pin").with(json!({"immutable": true, "data": {"a": ENCODED}}));
    let pin = root.create(pin).await?;

    let mut leaks = Vec::new();
    for mistake in MISTAKES.trim().lines() {
        let (method, rest) = mistake.trim().split_once(' ').context("no method")?;
        let (media_type, body) = rest.split_once(' ').context("no body")?;
        let head = r#""apiVersion":"v1","kind":"Secret","metadata":{"name":"pin"}"#;
        let body = body.replace("HEAD", head).replace('@', PLAIN).replace('%', ENCODED);
        let path = if method == "POST" { pin.collection() } else { pin.path() };
        let request = root.request(method, format!("{path}?fieldManager=m&fieldValidation=Strict"));
        let reply = request.body(&format!("application/{media_type}"), body).send().await?;
        assert!(reply.code >= 400 && !reply.text().contains("AlreadyExists"), "{mistake}");
        leaks.extend(
            Some(format!("{:?} {}", reply.headers, reply.text())).filter(|it| shows_data(it)),
        );
    }
    assert!(leaks.is_empty(), "{leaks:#?}");
    server.terminate().await?;
    let log = fs::read_to_string(log)?;
    assert!(log.contains("draining") && !shows_data(&log), "{log}");
    Ok(())
}
