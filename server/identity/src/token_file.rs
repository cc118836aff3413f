//! kube-apiserver's static token file.

use insula_apis::User;

/// Reads lines of `token,user,uid[,"group,..."]`. Errors name the line, never the token.
pub fn read_token_file(text: &str) -> Result<Vec<(String, User)>, String> {
    let mut first_lines = foldhash::HashMap::default();
    let lines =
        (1..).zip(text.split('\n').flat_map(|line| line.trim_end().split('\r')).map(str::trim));
    let read = |(number, line): (usize, &str)| {
        let (token, user) = read_line(line).map_err(|why| format!("line {number}: {why}"))?;
        match first_lines.insert(token.clone(), number) {
            Some(first) => Err(format!("line {number} repeats the token of line {first}")),
            None => Ok((token, user)),
        }
    };
    lines.filter(|(_, line)| names_a_user(line)).map(read).collect()
}

/// Not a comment, a spreadsheet's empty row, or a header, which would make `token` a password.
fn names_a_user(line: &str) -> bool {
    let mut fields = line.split(',').map(|field| field.trim().trim_matches('"'));
    let is_header = fields.clone().next().is_some_and(|first| first.eq_ignore_ascii_case("token"));
    !is_header && !line.starts_with('#') && fields.any(|field| !field.is_empty())
}

fn read_line(line: &str) -> Result<(String, User), &'static str> {
    const FORM: &str = r#"expected token,user,uid or token,user,uid,"group,group""#;
    let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(line.as_bytes());
    let record = reader.records().next().and_then(Result::ok).ok_or(FORM)?;
    // A space before a quote leaves the quotes in, and splits the groups into columns.
    let fields: Vec<_> = record.iter().map(|field| field.trim().trim_matches('"')).collect();
    let [token, name, uid, groups @ ..] = &fields[..] else { return Err(FORM) };
    if token.is_empty() || name.is_empty() {
        return Err("the token and the user may not be empty");
    }
    if token.contains(|it: char| it.is_whitespace() || it == '"') {
        return Err("a token has no space or quote in it; separate the columns with commas");
    }
    if fields.iter().any(|field| field.contains(" #") || field.contains("\t#")) {
        return Err("a comment would become part of the last column; give it a line of its own");
    }
    let groups = groups.iter().flat_map(|column| column.split(',')).map(str::trim);
    let user = User::authenticated(name, groups.filter(|group| !group.is_empty()));
    Ok((token.to_string(), User { uid: (*uid).into(), ..user }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        let clean = read_token_file("t1,ann,1,\"dev,ops\"\nt2,bob,2\n").unwrap();
        assert_eq!(clean[0].1.groups[..], ["dev", "ops", "system:authenticated"]);
        let saved =
            "# people\r\nToken,User,UID\r\n,,\r\n\r\nt1, ann, 1, \"dev, ops\" \r\n  \r\nt2,bob,2,";
        assert_eq!(read_token_file(saved).unwrap(), clean);
    }

    #[test]
    fn a_bad_line_is_named_without_its_token() {
        for (text, start) in [
            ("a,b,c\n\nhush,bob", "line 3: expected"),
            ("hush,a,1\nhush,b,2", "line 2 repeats"),
            (r#"hush,a,1,"dev" # until May"#, "line 1: a comment"),
            (r#"hush;a;1;"x,y,z""#, "line 1: a token"),
        ] {
            let error = read_token_file(text).unwrap_err();
            assert!(error.starts_with(start) && !error.contains("hush"), "{error}");
        }
    }
}
