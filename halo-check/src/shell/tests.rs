use super::*;

/// `¤` marks a placeholder.
fn check(command: &str) -> Scan {
    check_template(&command.split('¤').collect::<Vec<_>>())
}

#[test]
fn a_placeholder_that_stays_text_is_accepted() {
    let commands = [
        "echo ¤",
        "grep -n 'a b' ¤ \"it's\" --label=¤ | wc -l > ¤.txt 2>&1",
        "echo \"name: \"¤\" and $(basename ¤)\"",
        "cat <<< ¤; diff <(sort ¤) ¤ &> ¤",
        "cat <<-'END' ¤\n\tit's\n\tEND\necho ¤",
        "echo $((1 << 2)) ¤ ${HOME} $[1] `date` $'it\\'s' \\' $$ ¤",
        "if [[ -f a && ( b == c ) ]]; then [ ¤ -gt 1 ]; fi",
        "# it's a comment\nprintf '%s\\n' ¤",
        "file=¤; i=0; i=$((i + 1)); cat \"$file\" \"${file:-x}\"",
        "items=(¤ b); export NAME=¤; read -r line <<< ¤",
        "case ¤ in a) echo ¤;; b) ls ¤;; esac",
        "./scripts/¤.sh; bash -c 'echo \"$1\"' name ¤",
        "for name in ¤ ¤; do echo \"$name\"; done",
    ];
    for command in commands {
        assert_eq!(check(command), Ok(()), "{command}");
    }
}

#[test]
fn any_other_is_refused_with_its_reason() {
    let refused: &[(&str, &[&str])] = &[
        (QUOTES, &["echo '¤'", "echo \"a ¤\"", "echo $'\\' ¤'", "echo \"$(case a in a) echo \"¤\";; esac)\""]),
        (HERE_DOCUMENT, &["cat <<E\n¤\nE", "cat <<'E' <<F\nE\n¤\nF", "cat <<E\n\tE\n¤", "cat << ¤"]),
        (ARITHMETIC, &["echo $((¤ + 1))", "(( (1) + ¤ ))", "echo $[¤]", "for ((i = 0; i < ¤; i++)); do :; done"]),
        (ARITHMETIC, &["let n=¤", "a[1 + ¤]=1", "a=([¤]=1)", "echo \"$(( $(echo ¤) ))\"", "builtin let ¤"]),
        (BACKTICKS, &["echo `cat ¤`", "echo \"`cat ¤`\""]),
        (CONDITIONAL, &["[[ ¤ -eq 1 ]]", "if ! [[ a && $(echo ¤) ]]; then :; fi", "function f { [[ ¤ ]]; }"]),
        (EXPANSION, &["echo ${a[¤]}", "echo ${text:¤}", "echo \"${text:0:¤}\""]),
        (ESCAPED, &["echo \\¤", "echo $¤"]),
        (DESCRIPTOR, &["echo a >& ¤"]),
        (PROGRAM, &["¤", "cd a && A=1 ¤ b", "command -p ¤"]),
        (CODE, &["eval echo ¤", "trap ¤ EXIT", "env /bin/sh -ec ¤"]),
        (NAME, &["read ¤", "unset ¤", "[ -v ¤ ]", "printf -v ¤ a", "declare ¤=1", "declare a[¤]=1"]),
        (FORMAT, &["printf ¤ a"]),
        (VARIABLE, &["n=¤; echo $((n + 1))", "declare -i n; n=¤", "local -i n=¤", "a=¤; b=$a; [[ $b -gt 1 ]]"]),
        (VARIABLE, &["for n in ¤; do echo ${a[n]}; done", "read n <<< ¤; let n++", "RANDOM=¤", "c=¤; eval \"$c\""]),
    ];
    for (reason, commands) in refused {
        for command in *commands {
            assert_eq!(check(command), Err((0, *reason)), "{command}");
        }
    }
    assert_eq!(check("echo ¤ # ¤\necho '¤'"), Err((2, QUOTES)));
    assert_eq!(check(&format!("echo {}¤", "$( ".repeat(100_000))), Err((0, NESTED)));
}

#[test]
fn every_short_command_is_read_to_its_end() {
    let alphabet = ["¤", "'", "\"", "\\", "$", "(", ")", "[", "[[ ", "{", "<<", "a=", "\n", "`", "&", "#"];
    for mut code in 0..alphabet.len().pow(4) {
        let mut command = String::from("echo ¤;");
        for _ in 0..4 {
            command.push_str(alphabet[code % alphabet.len()]);
            code /= alphabet.len();
        }
        if let Err((hole, _)) = check(&command) {
            assert!(hole < command.matches('¤').count(), "{command}");
        }
    }
}
