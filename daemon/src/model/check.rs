//! Lists the configured models and checks them, without making any of them write a token.

use std::time::Duration;

use futures::future::join_all;
use reqwest::Method;
use serde_json::Value;
use swb_protocol::{
    ErrorKind, ModelList, ModelListParams, ModelStatus, Problem, Result, Severity, suggest,
};
use url::Url;

use super::exchange::{endpoint, request, send, text};
use super::failure::Fault;
use crate::config::{Caller, Config, Model};
use crate::net::{self, Network};

const LIST_WAIT: Duration = Duration::from_secs(15);

pub async fn list(
    network: &Network,
    config: &Config,
    caller: &Caller,
    ModelListParams { name, check }: ModelListParams,
) -> Result<ModelList> {
    let (names, default) = match (name, config.model_names(caller)) {
        (None, listed) => listed?,
        (Some(name), listed) => {
            let (names, default) = listed.unwrap_or_default();
            // A name with no entry is a mistake, unless the conventional variables serve it.
            if !names.contains(&name) {
                config.model(Some(&name), caller)?;
            }
            (vec![name], default)
        }
    };
    let statuses = names.into_iter().map(async |name| {
        let mut status = ModelStatus { default: name == default, name, ..ModelStatus::default() };
        let outcome = async {
            let model = config.model(Some(&status.name), caller)?;
            status.api = Some(model.api.name().into());
            status.model = Some(model.model.clone());
            status.base_url =
                Url::parse(&model.base_url).ok().as_ref().map(net::without_user_or_query);
            if check { probe_in_time(network, &model).await } else { Ok(None) }
        };
        let failure = |error| Some(Problem::new(Severity::Error, None, error));
        let problem = outcome.await.unwrap_or_else(failure);
        ModelStatus { problem, ..status }
    });
    Ok(ModelList { models: join_all(statuses).await })
}

async fn probe_in_time(network: &Network, model: &Model) -> Result<Option<Problem>> {
    tokio::time::timeout(LIST_WAIT, probe(network, model)).await.map_err(|_| {
        ErrorKind::Unreachable
            .error(format!("model {:?} did not answer in {} s", model.name, LIST_WAIT.as_secs()))
            .hint("See that server's log, or correct its baseUrl.")
    })?
}

/// Asks for the provider's list of models, which shows that the address and the key are good.
async fn probe(network: &Network, model: &Model) -> Result<Option<Problem>> {
    let url = endpoint(model, "/models")?;
    let asked = request(network, model, Method::GET, &url).await?;
    match async { text(send(asked).await?).await }.await {
        Ok(body) => {
            let body: Value = serde_json::from_str(&body).unwrap_or_default();
            if let Some(served) = body["data"].as_array() {
                let served: Vec<_> = served.iter().filter_map(|it| it["id"].as_str()).collect();
                return Ok(unlisted(model, &served).filter(|_| body["has_more"] != true));
            }
        }
        // A key may be allowed to use models and not to list them.
        Err(Fault::Status(status, ..)) if matches!(status.as_u16(), 400 | 403..=406 | 501) => {}
        Err(fault) => return Err(fault.explain(model, &url)),
    }
    // There is no list, but a model's API is also known by how it refuses an empty request.
    let url = endpoint(model, super::path(model.api))?;
    let asked = request(network, model, Method::POST, &url).await?.body("{}");
    let fault = match async { text(send(asked).await?).await }.await {
        Ok(body) => Fault::Foreign(body),
        Err(fault) => fault,
    };
    // Some APIs refuse a wrong key with 400 too.
    let is_refused_as_empty = matches!(&fault, Fault::Status(status, body, _)
        if matches!(status.as_u16(), 400 | 422) && !body.contains("key"));
    match fault.explain(model, &url) {
        error if is_refused_as_empty && error.kind == ErrorKind::ModelError => Ok(None),
        error => Err(error),
    }
}

/// Only a warning, because aliases are not listed and llama.cpp answers to any name.
fn unlisted(model: &Model, served: &[&str]) -> Option<Problem> {
    let name = &model.model;
    let is_it = |id: &&str| {
        [*id, id.trim_start_matches("models/").trim_end_matches(":latest")].contains(&name.as_str())
    };
    if served.iter().any(is_it) {
        return None;
    }
    let hint = match suggest(name, served.iter().copied()) {
        Some(near) => format!("Did you mean {near:?}?"),
        None => r#"Check its "model", unless that is an alias."#.into(),
    };
    let message = format!("the server of model {:?} does not list {name:?}", model.name);
    Some(Problem::new(Severity::Warning, None, ErrorKind::Config.error(message).hint(hint)))
}
