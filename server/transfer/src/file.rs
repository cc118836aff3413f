//! Writing and reading an export.

use aws_lc_rs::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use smol_str::SmolStr;

pub const MEDIA_TYPE: &str = "application/vnd.insula.export+jsonl";
/// An import is one commit, for which all other writes wait.
pub const MOST_OBJECTS: usize = 250_000;
pub const MOST_BYTES: usize = 512 << 20;
const MOST_LINE_BYTES: usize = 3 << 20;
const FORMAT: u64 = 1;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Header {
    /// The path that the top workspace had.
    pub workspace: String,
    /// Its type, as `path:name`.
    pub r#type: String,
    pub exported: String,
    pub secrets: usize,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry<'a> {
    /// The path below the top workspace, which itself has the empty one.
    pub workspace: SmolStr,
    pub resource: SmolStr,
    #[serde(borrow)]
    pub object: &'a RawValue,
    #[serde(skip)]
    pub line: usize,
}

#[derive(Debug)]
pub struct Export<'a> {
    pub header: Header,
    pub entries: Vec<Entry<'a>>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Unreadable {
    #[error("it is not a file that `insula ws export` wrote")]
    Foreign,
    #[error("it is of format {0}, which takes a newer insula")]
    Newer(u64),
    #[error("it is cut short: its last line is missing")]
    Truncated,
    #[error(
        "it does not match its checksum, so it is damaged or was edited; after an edit, replace \
         its last line with {{\"end\":{{}}}}"
    )]
    Altered,
    #[error("line {0} cannot be read: {1}")]
    Line(usize, String),
    #[error("it holds more than {MOST_OBJECTS} objects or {} MiB", MOST_BYTES >> 20)]
    TooLarge,
}

/// Covers each line with one newline after it, whatever line ends the file has by now.
struct Checksum(Context);

impl Checksum {
    fn new() -> Self {
        Self(Context::new(&SHA256))
    }

    fn add(&mut self, line: &[u8]) {
        self.0.update(line);
        self.0.update(b"\n");
    }

    fn text(self) -> String {
        self.0.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

pub struct Writer {
    text: Vec<u8>,
    checksum: Checksum,
    objects: usize,
}

impl Writer {
    pub fn new(header: &Header) -> Self {
        let mut first = json!(header);
        first["export"] = FORMAT.into();
        first["notice"] = "Any Secrets in this file are in clear. Keep it private.".into();
        let mut writer = Self { text: Vec::new(), checksum: Checksum::new(), objects: 0 };
        writer.line(&[first.to_string().as_bytes()]);
        writer
    }

    fn line(&mut self, parts: &[&[u8]]) {
        let start = self.text.len();
        parts.iter().for_each(|part| self.text.extend_from_slice(part));
        self.checksum.add(&self.text[start..]);
        self.text.push(b'\n');
    }

    /// `object` is JSON on one line.
    pub fn add(&mut self, workspace: &str, resource: &str, object: &[u8]) {
        let (workspace, resource) = (json!(workspace), json!(resource));
        let start = format!(r#"{{"workspace":{workspace},"resource":{resource},"object":"#);
        self.line(&[start.as_bytes(), object, b"}"]);
        self.objects += 1;
    }

    /// What has been written since the last piece, once that is at least `bytes`.
    pub fn piece(&mut self, bytes: usize) -> Option<Vec<u8>> {
        (self.text.len() >= bytes).then(|| std::mem::take(&mut self.text))
    }

    /// The last piece.
    pub fn finish(mut self) -> Vec<u8> {
        let last = json!({"end": {"objects": self.objects, "sha256": self.checksum.text()}});
        self.text.extend(format!("{last}\n").bytes());
        self.text
    }
}

impl<'a> Export<'a> {
    /// Ignores a byte order mark, blank lines and the white space around a line.
    pub fn read(text: &'a str) -> Result<Self, Unreadable> {
        if text.len() > MOST_BYTES {
            return Err(Unreadable::TooLarge);
        }
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim_ascii);
        let lines = (1..).zip(lines).filter(|(_, line)| !line.is_empty());
        let lines: Vec<_> = lines.take(MOST_OBJECTS + 3).collect();
        let parse = |(_, line): &(usize, &str)| {
            serde_json::from_str::<Value>(line.get(..4096).unwrap_or(line)).unwrap_or_default()
        };
        let first = lines.first().map(parse).unwrap_or_default();
        match first["export"].as_u64() {
            Some(FORMAT) if lines.len() > MOST_OBJECTS + 2 => return Err(Unreadable::TooLarge),
            Some(FORMAT) => {}
            Some(newer @ 2..) => return Err(Unreadable::Newer(newer)),
            _ => return Err(Unreadable::Foreign),
        }
        let (last, covered) = lines.split_last().ok_or(Unreadable::Truncated)?;
        let end = parse(last).get_mut("end").map(Value::take);
        let end = end.filter(|_| !covered.is_empty()).ok_or(Unreadable::Truncated)?;
        if let Some(stated) = end.get("sha256") {
            let mut checksum = Checksum::new();
            covered.iter().for_each(|(_, line)| checksum.add(line.as_bytes()));
            if *stated != checksum.text() {
                return Err(Unreadable::Altered);
            }
        }
        let entry = |&(line, text): &(usize, &'a str)| {
            if text.len() > MOST_LINE_BYTES {
                return Err(Unreadable::Line(line, "it is longer than 3 MiB".into()));
            }
            let entry = serde_json::from_str(text);
            Ok(Entry { line, ..entry.map_err(|why| Unreadable::Line(line, why.to_string()))? })
        };
        Ok(Self {
            header: Header::deserialize(first).map_err(|_| Unreadable::Foreign)?,
            entries: covered[1..].iter().map(entry).collect::<Result<_, _>>()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> String {
        let mut writer = Writer::new(&Header { workspace: "root:a".into(), ..Header::default() });
        writer.add("", "secrets", r#"{"data":"é \r\n"}"#.as_bytes());
        let first = writer.piece(1).unwrap();
        writer.add("b:c", "pods", b"{}");
        String::from_utf8([first, writer.finish()].concat()).unwrap()
    }

    #[test]
    fn it_reads_the_same_however_it_was_saved() {
        let text = sample();
        for saved in [
            text.clone(),
            format!("\u{feff}{}", text.replace('\n', "\r\n")),
            text.replace('\n', " \n\n"),
            text.trim_end().into(),
        ] {
            let Export { header, entries } = Export::read(&saved).unwrap();
            let entries: Vec<_> =
                entries.iter().map(|it| [&it.workspace, &it.resource, it.object.get()]).collect();
            assert_eq!(header.workspace, "root:a");
            assert_eq!(entries, [["", "secrets", r#"{"data":"é \r\n"}"#], ["b:c", "pods", "{}"]]);
        }
    }

    #[test]
    fn no_beginning_of_a_file_passes_for_a_whole_one() {
        let text = sample();
        for cut in (0..text.trim_end().len()).filter_map(|length| text.get(..length)) {
            let fault = Export::read(cut).unwrap_err();
            assert!(matches!(fault, Unreadable::Truncated | Unreadable::Foreign), "{cut}");
        }
    }

    #[test]
    fn an_edit_has_to_be_declared() {
        let edited = sample().replace("pods", "nodes");
        assert_eq!(Export::read(&edited).unwrap_err(), Unreadable::Altered);
        let (kept, _) = edited.trim_end().rsplit_once('\n').unwrap();
        let declared = format!("{kept}\n{{\"end\":{{}}}}");
        assert_eq!(Export::read(&declared).unwrap().entries[1].resource, "nodes");
        let broken = declared.replace(":{}}\n", ":{}\n");
        assert!(matches!(Export::read(&broken), Err(Unreadable::Line(3, _))));
        assert_eq!(Export::read(r#"{"export":2}"#).unwrap_err(), Unreadable::Newer(2));
    }
}
