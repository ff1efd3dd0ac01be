//! Answers are cut down, so that they do not fill an agent's context.

use serde_json::Value as Json;

/// With the protocol's own bytes around it, an answer stays under 25 kB.
pub const MAX_ANSWER_BYTES: usize = 24_000;
/// An object with more keys than this is a table, and not a record whose fields a schema demands.
const MAX_FIELDS: usize = 20;
const BYTES_PER_ITEM: usize = 200;

/// Lowers the limits on lists and texts until the answer fits, and then marks it `truncated`.
pub fn bounded(mut answer: Json) -> Json {
    let mut most = 1024;
    while most > 1 && answer.to_string().len() > MAX_ANSWER_BYTES {
        most = most * 3 / 4;
        cut(&mut answer, most);
        answer["truncated"] = true.into();
    }
    answer
}

pub fn bounded_text(mut text: String) -> String {
    text.truncate(text.floor_char_boundary(MAX_ANSWER_BYTES / 2));
    text
}

fn cut(json: &mut Json, most: usize) {
    match json {
        Json::Array(items) => {
            items.truncate(most);
            items.iter_mut().for_each(|item| cut(item, most));
        }
        Json::Object(fields) => {
            let mut left = most.max(MAX_FIELDS);
            fields.retain(|_, _| left.checked_sub(1).inspect(|&fewer| left = fewer).is_some());
            fields.values_mut().for_each(|field| cut(field, most));
        }
        Json::String(text) => text.truncate(text.floor_char_boundary(BYTES_PER_ITEM * (most + 1))),
        _ => {}
    }
}
