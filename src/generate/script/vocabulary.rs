//! What the search is told about JavaScript and Node.

use crate::generate::input::{Kind, PatchUse, Vocabulary, Words};
use crate::generate::tuning::Percent;
use crate::generate::value::Value;

pub static VOCABULARY: Vocabulary = Vocabulary {
    kinds: &[
        (
            Kind::Text,
            "at charAt charCodeAt codePointAt concat endsWith includes indexOf lastIndexOf length localeCompare match matchAll \
             normalize padEnd padStart repeat replace replaceAll search slice split startsWith substr substring toLowerCase \
             toString toUpperCase trim trimEnd trimStart",
        ),
        (Kind::Int, "toFixed toPrecision toString toLocaleString"),
        (Kind::Null, ""),
        (Kind::Bool, ""),
        (Kind::Float, "toFixed"),
        (Kind::Bytes, "byteLength readUInt8 subarray"),
        (
            Kind::List,
            "at concat entries every fill filter find findIndex flat flatMap forEach includes indexOf join keys length map pop \
             push reduce reverse shift slice some sort splice unshift values",
        ),
        (Kind::Set, "add clear delete forEach has size values"),
        (Kind::Map, "hasOwnProperty"),
        (Kind::Function, "apply bind call"),
        (Kind::Fake, ""),
        (Kind::Instance, ""),
        (
            Kind::Date,
            "getDate getDay getFullYear getHours getMinutes getMonth getSeconds getTime toISOString toLocaleDateString",
        ),
        (Kind::Error, "message stack"),
    ],
    nothing: Value::Undefined,
    dictionary: Kind::Fake,
    whole_numbers: Percent(85),
    errors_with_fields: Some(Percent(50)),
    nothing_means_default: true,
    copies_hide_uses: true,
    file_mocks: PatchUse::Optional,
    documented_code: code_in_comments,
    words: Words {
        raises: "throws",
        null: "null",
        a_list: "an array",
        a_map: "an object",
        unreachable: "it is not exported, and no test of an export reaches it",
    },
    builtins: "globalThis",
    libraries: ":Date :Map :Set :RegExp :URL :Error :TypeError :RangeError :AbortSignal.abort :AbortSignal.any :Buffer.from",
    instances: &[
        ("Date datetime", "new Date('2024-01-15T09:30:00Z'), new Date('2023-12-31T23:59:59Z')"),
        ("Map", "new Map(), new Map([['color', 'red']]), new Map([['a', 1], ['b', 2]])"),
        ("RegExp", "new RegExp('[a-z]+'), new RegExp('a', 'g')"),
        ("URL", "new URL('https://example.com/docs?page=2')"),
        ("AbortSignal", "AbortSignal.any([]), AbortSignal.abort()"),
    ],
    tables: &[],
    replies: &[
        ("hostname", "'example-host'"),
        ("platform", "'linux', 'darwin', 'win32'"),
        ("arch", "'x64', 'arm64'"),
        ("now uptime randomInt", "1000, 2500"),
        ("randomUUID", "'12345678-1234-5678-1234-567812345678'"),
        ("randomBytes", "Buffer.from('0123456789abcdef')"),
        ("log info warn error debug exit emitWarning", "undefined"),
        ("existsSync write", "true, false"),
        ("execSync execFileSync readFileSync", "'output\\n'"),
    ],
    error: "Error",
    speed: 2.0,
};

/// The lines of block comments that look like code.
fn code_in_comments(text: &str) -> String {
    let is_code = |line: &&str| line.contains(['(', ')', ':', '}', ']']) && !line.contains(['@', '`']);
    text.lines().filter_map(|line| line.trim_start().strip_prefix("* ")).filter(is_code).collect::<Vec<_>>().join("\n")
}
