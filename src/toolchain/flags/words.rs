//! The three ways in which options are cut apart: by a shell, and by nvcc in a file and in a list.

/// Splits a command line as its shell would.
pub fn of_command(command: &str) -> Vec<String> {
    let command = without_path_backslashes(command);
    shlex::split(&command).unwrap_or_else(|| command.split_whitespace().map(String::from).collect())
}

/// In nvcc's options files, only double quotes group and there are no comments.
pub fn of_options_file(text: &str) -> Vec<String> {
    split(&without_path_backslashes(text), char::is_whitespace, Quotes::Dropped)
}

/// The value of one of nvcc's list options: `A=1,B=2`. Its quotes go on to the next program.
pub fn of_list(list: &str) -> Vec<String> {
    split(&without_path_backslashes(list), |c| c == ',', Quotes::Kept)
}

#[derive(PartialEq)]
enum Quotes {
    Kept,
    Dropped,
}

fn split(text: &str, is_separator: impl Fn(char) -> bool, quotes: Quotes) -> Vec<String> {
    let (mut words, mut word) = (Vec::new(), String::new());
    let mut is_quoted = false;
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.extend(characters.next()),
            '"' => {
                is_quoted = !is_quoted;
                if quotes == Quotes::Kept {
                    word.push('"');
                }
            }
            _ if !is_quoted && is_separator(character) => words.push(std::mem::take(&mut word)),
            _ => word.push(character),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}

/// On Windows a backslash escapes only a quote or a comma.
fn without_path_backslashes(text: &str) -> String {
    if !cfg!(windows) {
        return text.to_owned();
    }
    text.replace('\\', "/").replace("/\"", "\\\"").replace("/,", "\\,")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comma_separates_unless_it_is_quoted_or_escaped() {
        assert_eq!(of_list(r#"A=1\,2,,B="x,y",F(a,b)"#), ["A=1,2", r#"B="x,y""#, "F(a", "b)"]);
    }

    #[test]
    fn only_double_quotes_group_in_an_options_file() {
        assert_eq!(of_options_file("-I\"a b\"\r\n-DQ='c' #d"), ["-Ia b", "-DQ='c'", "#d"]);
    }
}
