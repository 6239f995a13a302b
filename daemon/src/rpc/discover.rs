//! The OpenRPC document, made from the method table and the wire types.
//!
//! `methods` holds what a client may ask. OpenRPC has no place for the other direction, so the
//! daemon's own requests and the notifications are in `x-questions` and `x-notifications`.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};
use swb_protocol::*;

pub fn document() -> Json {
    let settings =
        SchemaSettings::draft07().with(|s| s.definitions_path = "/components/schemas".into());
    let mut types = Types(settings.into_generator());
    macro_rules! requests {
        ($(#[doc = $doc:literal] $method:ident $name:literal ($params:ty) -> $result:ty;)*) => {
            vec![$(types.request::<$method>()),*]
        };
    }
    macro_rules! notifications {
        ($(#[doc = $doc:literal] $notification:ident $name:literal ($params:ty);)*) => {
            vec![$(types.message::<$params>($name, <$notification>::SUMMARY)),*]
        };
    }
    let mut methods = with_methods!(requests);
    let questions = with_questions!(requests);
    let notifications = with_notifications!(notifications);
    let token = json!({
        "name": "progressToken",
        "description": "Asks for `$/progress` notifications, which carry it as `token`.",
        "schema": types.reference::<Id>(),
    });
    for params in methods.iter_mut().filter_map(|method| method["params"].as_array_mut()) {
        params.push(json!({"$ref": "#/components/contentDescriptors/progressToken"}));
    }
    let errors = types.errors();
    let error_data = types.error_data();
    let mut schemas = types.0.take_definitions(true);
    schemas.insert("ErrorData".into(), error_data);
    schemas.sort_keys();
    Json::of(&json!({
        "openrpc": "1.3.2",
        "info": {
            "title": "Switchboard",
            "version": PROTOCOL_VERSION.to_string(),
            "description": "Any method may fail with any of `components.errors`. \
                            An error's `data` follows the schema `ErrorData`.",
        },
        "methods": methods,
        "x-questions": questions,
        "x-notifications": notifications,
        "components": {
            "contentDescriptors": {"progressToken": token},
            "errors": errors,
            "schemas": schemas,
        },
    }))
}

struct Types(SchemaGenerator);

impl Types {
    fn request<M: Method>(&mut self) -> Value {
        let mut method = self.message::<M::Params>(M::NAME, M::SUMMARY);
        method["result"] = json!({"name": "result", "schema": self.reference::<M::Result>()});
        method
    }

    fn message<P: JsonSchema>(&mut self, name: &str, summary: &str) -> Value {
        let schema = P::json_schema(&mut self.0);
        let schema = self.finish(schema);
        let required = schema["required"].as_array().cloned().unwrap_or_default();
        let describe = |(key, schema): (&String, &Value)| json!({"name": key, "required": required.contains(&json!(key)), "schema": schema});
        let mut params: Vec<_> =
            schema["properties"].as_object().into_iter().flatten().map(describe).collect();
        // OpenRPC wants the required ones first.
        params.sort_by_key(|param| param["required"] == false);
        let mut message = json!({"name": name, "summary": summary, "paramStructure": "by-name", "params": params});
        // Params that are one of several shapes cannot be told key by key.
        if schema.get("oneOf").is_some() {
            message["x-params"] = self.reference::<P>();
        }
        message
    }

    fn errors(&mut self) -> Map<String, Value> {
        let schema = ErrorKind::json_schema(&mut self.0).to_value();
        let mut errors = Map::new();
        for variant in schema["oneOf"].as_array().into_iter().flatten() {
            // Kinds that have no description share one `enum`.
            let names =
                variant["enum"].as_array().into_iter().flatten().chain(variant.get("const"));
            for name in names.filter_map(Value::as_str) {
                let kind: ErrorKind = serde_json::from_value(name.into()).unwrap_or_default();
                let message = variant["description"].as_str().unwrap_or(name);
                let error =
                    json!({"code": kind.code(), "message": message, "data": {"kind": name}});
                errors.insert(name.to_owned(), error);
            }
        }
        errors
    }

    fn error_data(&mut self) -> Value {
        json!({
            "type": "object",
            "properties": {
                "kind": self.reference::<ErrorKind>(),
                "hint": {"type": "string", "description": "The next step."},
                "needsFolderTrust": {"type": "boolean", "description": "Set if `config/trust` with `approveFolder` is all that is lacking."},
                "upstream": {"description": "For `server_error`, the server's error as it was sent."},
                "turn": self.reference::<AskResult>(),
            },
            "required": ["kind"],
        })
    }

    fn reference<T: JsonSchema>(&mut self) -> Value {
        let schema = self.0.subschema_for::<T>();
        self.finish(schema)
    }

    /// Rewrites a schema in the draft that OpenRPC uses.
    fn finish(&mut self, mut schema: Schema) -> Value {
        for transform in self.0.transforms_mut() {
            transform.transform(&mut schema);
        }
        schema.to_value()
    }
}
