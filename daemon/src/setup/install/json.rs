//! Edits to JSON with comments, by the path of keys. `None` means that the path cannot be followed.

use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::Value;

use crate::setup::cst::{input, named};

pub fn set(root: &CstRootNode, path: &[String], value: &Value) -> Option<()> {
    put(root, path, input(value))
}

/// Returns the text of the value in force. Earlier ones of that name go too, or they would return.
pub fn remove(root: &CstRootNode, path: &[String]) -> Option<String> {
    let (name, container) = path.split_last()?;
    let properties = named(&object(root, container)?, name);
    let text = properties.last()?.value()?.to_string();
    for property in properties {
        property.remove();
    }
    Some(text)
}

pub fn restore(root: &CstRootNode, path: &[String], text: &str) -> Option<()> {
    // A number is the one input that is written verbatim, which keeps the entry's comments.
    put(root, path, CstInputValue::Number(text.to_owned()))
}

fn put(root: &CstRootNode, path: &[String], value: CstInputValue) -> Option<()> {
    let (name, container) = path.split_last()?;
    let object = object(root, container)?;
    match named(&object, name).pop() {
        Some(property) => property.set_value(value),
        None => {
            object.append(name, value);
        }
    }
    Some(())
}

fn object(root: &CstRootNode, path: &[String]) -> Option<CstObject> {
    path.iter().try_fold(root.object_value()?, |object, key| match named(&object, key).pop() {
        Some(property) => property.object_value(),
        None => object.object_value_or_create(key),
    })
}

/// Puts `items` in place of those that are `unwanted` in a list. A list that this leaves empty goes,
/// and so does an object that then holds nothing.
pub fn replace_items(
    root: &CstRootNode,
    path: &[String],
    unwanted: fn(&Value) -> bool,
    items: &[Value],
) -> Option<()> {
    let (name, container) = path.split_last()?;
    let object = object(root, container)?;
    let list = object.array_value_or_create(name)?;
    for element in list.elements() {
        if element.to_serde_value().is_some_and(|it| unwanted(&it)) {
            element.remove();
        }
    }
    for item in items {
        list.append(input(item));
    }
    if list.elements().is_empty() {
        remove(root, path);
    }
    if object.properties().is_empty() {
        remove(root, container);
    }
    Some(())
}
