//! What the search is told about Python and its standard library.

use crate::generate::input::{Kind, PatchUse, Shape, Vocabulary, Words};
use crate::generate::tuning::Percent;
use crate::generate::value::Value;

pub static VOCABULARY: Vocabulary = Vocabulary {
    kinds: &[
        (
            Kind::Text,
            "capitalize casefold center count encode endswith expandtabs find format index isalnum isalpha isascii isdecimal \
             isdigit isidentifier islower isnumeric isspace istitle isupper join ljust lower lstrip partition removeprefix \
             removesuffix replace rfind rindex rjust rpartition rsplit rstrip split splitlines startswith strip title \
             translate upper zfill",
        ),
        (Kind::Int, "bit_length to_bytes real"),
        (Kind::Null, ""),
        (Kind::Bool, ""),
        (Kind::Float, "is_integer as_integer_ratio"),
        (Kind::Bytes, "decode hex startswith endswith split strip replace find"),
        (Kind::List, "append clear copy count extend index insert pop remove reverse sort"),
        (Kind::Tuple, "count index"),
        (Kind::Set, "add clear copy difference discard intersection issubset issuperset remove union update"),
        (Kind::Map, "clear copy get items keys pop popitem setdefault update values"),
        (Kind::Function, ""),
        (Kind::Fake, ""),
        (Kind::Instance, ""),
        (Kind::Class, "mro"),
        (
            Kind::Stream,
            "close closed flush getvalue isatty read readline readlines seek tell truncate write writelines",
        ),
        (
            Kind::Path,
            "absolute as_posix chmod exists expanduser glob is_absolute is_dir is_file is_symlink iterdir joinpath mkdir name \
             open parent parents parts read_bytes read_text relative_to rename resolve rglob stat stem suffix touch unlink \
             with_name with_suffix write_bytes write_text",
        ),
        (
            Kind::Date,
            "astimezone date day hour isoformat microsecond minute month second strftime timestamp timetuple tzinfo utcoffset weekday year",
        ),
        (Kind::Error, "args with_traceback"),
    ],
    nothing: Value::Null,
    dictionary: Kind::Map,
    whole_numbers: Percent(30),
    errors_with_fields: None,
    nothing_means_default: false,
    copies_hide_uses: false,
    file_mocks: PatchUse::ToFail,
    documented_code: doctests,
    words: Words {
        raises: "raises",
        null: "none",
        a_list: "a list",
        a_map: "a dict",
        unreachable: "no name of the module leads to it, as when a decorator replaces it or the import does not define it",
    },
    builtins: "builtins",
    libraries: ":str :int :float :list :dict :bool :ValueError :OSError :KeyError :UnicodeDecodeError :UnicodeEncodeError :range :slice \
        datetime decimal:Decimal fractions:Fraction uuid:UUID re:compile logging:getLogger argparse:ArgumentParser \
        subprocess:CalledProcessError subprocess:TimeoutExpired json:JSONDecodeError urllib.error:HTTPError \
        http.client:IncompleteRead datetime:datetime datetime:date datetime:timedelta",
    instances: &[
        ("type", "str, int, list, dict, ValueError"),
        (
            "datetime",
            "datetime.datetime(2024, 1, 15, 9, 30), datetime.datetime(2023, 12, 31), datetime.date(2024, 2, 29), \
             datetime.datetime(2024, 6, 1, 12, 0, 5, tzinfo=datetime.timezone.utc)",
        ),
        ("date", "datetime.date(2024, 1, 15), datetime.date(2023, 12, 31)"),
        ("time", "datetime.time(9, 30), datetime.time(23, 59, 59)"),
        (
            "timedelta",
            "datetime.timedelta(days=1), datetime.timedelta(seconds=90), datetime.timedelta(hours=5), datetime.timedelta(days=400)",
        ),
        ("tzinfo timezone", "datetime.timezone.utc"),
        ("Decimal", "Decimal('9.99'), Decimal('100'), Decimal('0'), Decimal('-2.5')"),
        ("Fraction", "Fraction(1, 3), Fraction(5, 2)"),
        ("UUID", "UUID('12345678-1234-5678-1234-567812345678')"),
        ("Pattern", "compile('[a-z]+')"),
        ("Logger", "getLogger('example')"),
        ("ArgumentParser", "ArgumentParser(prog='example')"),
        ("range", "range(3), range(1, 10, 2)"),
        ("slice", "slice(0, 2), slice(1, None), slice(None, None, -1)"),
        ("Exception BaseException", "ValueError('boom')"),
        ("CalledProcessError", "CalledProcessError(1, 'command')"),
        ("TimeoutExpired", "TimeoutExpired('command', 5)"),
        ("JSONDecodeError", "JSONDecodeError('Expecting value', '', 0)"),
        (
            "HTTPError",
            "HTTPError('https://example.com', 404, 'Not Found', {}, None), HTTPError('https://example.com', 500, 'Server Error', {}, None)",
        ),
        ("IncompleteRead", "IncompleteRead(b'partial')"),
        ("UnicodeDecodeError", "UnicodeDecodeError('utf-8', b'a', 0, 1, 'invalid start byte')"),
        ("UnicodeEncodeError", "UnicodeEncodeError('ascii', 'a', 0, 1, 'not in range')"),
    ],
    tables: &[
        ("numpy", "ndarray", "array", Shape::Array),
        ("pandas", "Series", "Series", Shape::Column),
        ("pandas", "DataFrame", "DataFrame", Shape::Frame),
    ],
    replies: &[
        ("which", "'/usr/bin/tool', None"),
        ("time monotonic perf_counter process_time", "1700000000.0, 1700000060.0"),
        ("time_ns", "1700000000000000000"),
        ("sleep alarm register signal", "None"),
        ("input getpass", "'y', 'n', '', '1', 'alice'"),
        ("system", "'Linux', 'Darwin', 'Windows', 0"),
        ("machine", "'x86_64', 'arm64', 'aarch64'"),
        ("gethostname node", "'example-host'"),
        ("getuser getlogin", "'alice'"),
        ("getpid getppid getuid geteuid cpu_count call check_call", "0, 1, 4"),
        ("exists isfile isdir islink is_file is_dir is_symlink isatty access", "True, False"),
        ("uuid4 uuid1", "UUID('12345678-1234-5678-1234-567812345678')"),
        ("urandom token_bytes", "b'0123456789abcdef'"),
        ("token_hex token_urlsafe", "'0f3a9c'"),
        (
            "subprocess.run",
            "SimpleNamespace(returncode=0, stdout='done', stderr=''), SimpleNamespace(returncode=1, stdout='', stderr='failed')",
        ),
        ("check_output", "b'output\\n', 'output\\n'"),
    ],
    error: "RuntimeError",
    speed: 1.0,
};

fn doctests(text: &str) -> String {
    let code = text
        .lines()
        .filter_map(|line| [">>> ", "... "].iter().find_map(|prompt| line.trim_start().strip_prefix(prompt)));
    code.collect::<Vec<_>>().join("\n")
}
