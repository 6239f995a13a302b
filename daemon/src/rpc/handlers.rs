//! What each method does.

use std::sync::Arc;

use swb_protocol::*;

use super::dispatch::{Context, Handle};
use crate::public_registry::PublicRegistry;
use crate::setup::plain_keys;
use crate::tools::{Kind, listed};
use crate::{blocking, clutter, config, os, setup};

const CONFIG_SCHEMA: &str = include_str!("../../../docs/config.schema.json");

macro_rules! handlers {
    ($($method:ident($cx:pat, $params:pat) $body:block)*) => {$(
        impl Handle for $method {
            async fn handle($cx: &Context, $params: Self::Params) -> Result<Self::Result> $body
        }
    )*};
}

handlers! {
    Initialize(_, _) {
        unreachable!("the connection answers it in line")
    }

    GatewayOpen(_, _) {
        unreachable!("the connection answers it in line")
    }

    ToolsList(Context { daemon, who, .. }, ToolListParams { server, search, limit }) {
        daemon.tools.revalidate(who, Kind::Tools, server.as_slice()).await;
        let all = daemon.tools.list(who, Kind::Tools, server.as_slice()).await?;
        let tools = listed(&all.view, search, limit.unwrap_or(usize::MAX)).await;
        Ok(ToolList { tools, pending: all.pending, problems: all.problems })
    }

    ToolsGet(Context { daemon, who, .. }, params) {
        daemon.tools.describe(who, params).await
    }

    ToolsCall(Context { daemon, who, .. }, params) {
        daemon.tools.call(who, params).await
    }

    ResourcesList(Context { daemon, who, .. }, ListParams { server }) {
        daemon.tools.revalidate(who, Kind::Templates, server.as_slice()).await;
        let list = |kind| daemon.tools.list(who, kind, server.as_slice());
        let (all, templates) = tokio::try_join!(list(Kind::Resources), list(Kind::Templates))?;
        let resources = listed(&all.view, None, usize::MAX).await;
        let resource_templates = listed(&templates.view, None, usize::MAX).await;
        Ok(ResourceList { resources, resource_templates, pending: all.pending, problems: all.problems })
    }

    ResourcesRead(Context { daemon, who, .. }, params) {
        daemon.tools.read(who, params).await
    }

    ResourcesSubscribe(Context { daemon, who, connection, .. }, params) {
        connection.subscriptions.follow_resource(&daemon.tools, who, &connection.peer, params).await?;
        Ok(Empty {})
    }

    ResourcesUnsubscribe(Context { connection, .. }, params) {
        connection.subscriptions.leave_resource(params);
        Ok(Empty {})
    }

    EventsSubscribe(Context { daemon, who, connection, .. }, _) {
        connection.subscriptions.follow_events(daemon, &who.client, &connection.peer);
        Ok(Empty {})
    }

    EventsUnsubscribe(Context { connection, .. }, _) {
        connection.subscriptions.leave_events();
        Ok(Empty {})
    }

    PromptsList(Context { daemon, who, .. }, ListParams { server }) {
        daemon.tools.revalidate(who, Kind::Prompts, server.as_slice()).await;
        let all = daemon.tools.list(who, Kind::Prompts, server.as_slice()).await?;
        Ok(PromptList { prompts: listed(&all.view, None, usize::MAX).await, pending: all.pending, problems: all.problems })
    }

    PromptsGet(Context { daemon, who, .. }, params) {
        daemon.tools.prompt(who, params).await
    }

    CatalogGet(Context { daemon, who, .. }, CatalogParams { kind }) {
        Ok(daemon.tools.catalog(who, kind).await)
    }

    ChatsAsk(cx @ Context { daemon, who, connection, asker }, params) {
        let running = daemon.tools.work.begin()?;
        let mut outcome = match params.detach {
            true => daemon.agent.detach(who, (running, Arc::clone(&connection.guard)), params).await,
            false => daemon.agent.ask(who, &**asker, params).await,
        };
        if let Err(error) = &mut outcome {
            cx.point_to_key(&error.message, &mut error.hint).await;
        }
        outcome
    }

    ChatsList(Context { daemon, .. }, _) {
        Ok(ChatList { chats: daemon.agent.list().await? })
    }

    ChatsName(Context { daemon, .. }, _) {
        Ok(ChatParams { chat: daemon.agent.fresh_name().await? })
    }

    ChatsGet(Context { daemon, .. }, params) {
        daemon.agent.get(params).await
    }

    ChatsAttach(Context { daemon, who, .. }, ChatParams { chat }) {
        daemon.agent.attach(who, &chat).await
    }

    ChatsCancel(Context { daemon, .. }, ChatParams { chat }) {
        daemon.agent.cancel(&chat).await
    }

    ChatsDelete(Context { daemon, who, .. }, ChatParams { chat }) {
        daemon.agent.delete(who, &chat).await.map(|()| Empty {})
    }

    ApprovalsList(cx, _) {
        let mut approvals = cx.daemon.agent.approvals.list();
        let is_a_server = cx.who.client.caller().env.contains_key(SERVER_MARK);
        approvals.retain(|call| !is_a_server && cx.may_know_of(&call.server, &call.tool));
        Ok(ApprovalList { approvals })
    }

    ApprovalsAnswer(cx, ApprovalAnswer { id, decision }) {
        // A model that may run commands through one server could otherwise approve its own calls.
        if cx.who.client.caller().env.contains_key(SERVER_MARK) {
            return Err(ErrorKind::NotPermitted.error("a server cannot answer for the user"));
        }
        let may_see = |call: &WaitingApproval| cx.may_know_of(&call.server, &call.tool);
        cx.daemon.agent.approvals.answer(&id, decision, may_see).map(|()| Empty {})
    }

    UsageGet(Context { daemon, .. }, UsageParams { since_seconds }) {
        daemon.agent.usage(since_seconds).await
    }

    ServersAttach(Context { daemon, who, .. }, AttachParams { servers }) {
        let mut entries = Vec::new();
        let mut problems = Vec::new();
        for (name, body) in servers.iter() {
            let subject = format!("the entry of server {name:?}");
            let own_name = name.to_owned();
            let body = body.clone();
            let caller = who.client.caller();
            let read = move |settings: &_| config::attach(settings, &own_name, &body, &caller);
            match setup::look(&daemon.settings, subject, read).await {
                Ok(entry) => entries.extend(entry),
                Err(error) => problems.push(Problem::new(Severity::Error, Some(name), error)),
            }
        }
        daemon.registry.attach(&who.client, entries).await;
        Ok(Attached { problems })
    }

    ServersCheck(cx @ Context { daemon, who, .. }, params) {
        let is_of_all = params.server.is_none();
        let mut checked = crate::tools::check::servers(&daemon.tools, &daemon.settings.current(), who, params).await?;
        if is_of_all {
            let hooks = cx.look("the editors' settings".into(), |settings, caller| Ok(setup::switched_off_hooks(settings, caller)));
            checked.problems.extend(hooks.await.unwrap_or_default());
        }
        for found in cx.plain_keys().await.unwrap_or_default() {
            if let Some(check) = checked.servers.iter_mut().find(|it| Some(&it.name) == found.key.server.as_ref()) {
                check.problems.push(plain_keys::problem(&found.key));
            }
        }
        Ok(checked)
    }

    ModelsList(cx @ Context { daemon, who, .. }, params) {
        let config = daemon.settings.current();
        let mut outcome = crate::model::list(&daemon.network, &config, &who.client.caller(), params).await;
        match &mut outcome {
            Ok(list) => for problem in list.models.iter_mut().filter_map(|it| it.problem.as_mut()) {
                cx.point_to_key(&problem.message, &mut problem.hint).await;
            },
            Err(error) => cx.point_to_key(&error.message, &mut error.hint).await,
        }
        outcome
    }

    ModelsAdd(cx, params) {
        cx.edit(|settings, _| setup::add_model(settings, params)).await
    }

    ServersRestart(Context { daemon, who, .. }, InstancesParams { server, all }) {
        daemon.tools.restart(who, &server, all).await.map(|()| Empty {})
    }

    ServersStop(Context { daemon, who, .. }, InstancesParams { server, all }) {
        Ok(daemon.registry.stop_server(&daemon.tools.entry(who, &server)?, &who.client, all).await)
    }

    ServersList(cx @ Context { daemon, who, .. }, ServerListParams { host_files }) {
        let subject = format!("the files {host_files:?}");
        let host = cx.look(subject, move |settings, _| Ok(setup::HostEntries::read(settings, &host_files))).await?;
        let mut entries = daemon.tools.entries(who);
        entries.retain(|entry| !entry.is_attached());
        let servers = daemon.registry.status_for(&who.client, &entries).await;
        let row = |status: ServerStatus| {
            let entry = entries.iter().find(|entry| *entry.name == status.name);
            let project_file = entry.filter(|it| it.is_in_project_file()).and_then(|it| it.source.clone());
            ListedServer { host_entry: host.giving(&status), project_file, status }
        };
        Ok(ServerList { servers: servers.into_iter().map(row).collect(), problems: cx.problems().await })
    }

    ServersInfo(Context { daemon, who, .. }, params) {
        daemon.tools.info(who, params).await
    }

    ProfilesUse(Context { daemon, who, .. }, ProfileParams { profile }) {
        who.client.use_profile(&daemon.settings.current(), &profile).map(|()| Empty {})
    }

    RegistryFind(Context { daemon, .. }, FindParams { words }) {
        let registry = PublicRegistry::new(&daemon.network, &daemon.settings.current())?;
        registry.find(&words).await
    }

    RegistryPropose(Context { daemon, .. }, params) {
        let registry = PublicRegistry::new(&daemon.network, &daemon.settings.current())?;
        registry.propose(params).await
    }

    LoginsStart(cx, ServerParams { server }) {
        cx.start_login(&server).await
    }

    LoginsFinish(cx, LoginFinishParams { server, redirect }) {
        cx.finish_login(&server, redirect.as_deref()).await
    }

    LoginsDelete(cx, ServerParams { server }) {
        cx.log_out(&server).await
    }

    SecretsSet(cx @ Context { daemon, .. }, SetSecretParams { name, value }) {
        let info = daemon.secrets.set(&name, value).await?;
        cx.put_in_force().await?;
        Ok(info)
    }

    SecretsList(Context { daemon, .. }, _) {
        Ok(SecretList { secrets: daemon.secrets.list().await? })
    }

    SecretsDelete(cx @ Context { daemon, .. }, SecretParams { name }) {
        daemon.secrets.delete(&name).await?;
        cx.put_in_force().await?;
        Ok(Empty {})
    }

    SecretsMove(cx, MoveKeysParams { dry_run }) {
        let found = cx.plain_keys().await?;
        let keys = found.iter().map(|it| it.key.clone()).collect();
        if !dry_run && !found.is_empty() {
            for it in &found {
                cx.daemon.secrets.set(&it.key.secret, it.value.expose().to_owned()).await?;
            }
            cx.edit(move |settings, _| plain_keys::replace(settings, &found)).await?;
        }
        Ok(MovedKeys { keys })
    }

    PinsReview(Context { daemon, who, .. }, params) {
        let is_accepting = !params.accept.is_empty();
        let servers = daemon.tools.review(who, params).await?;
        if is_accepting {
            // Hosts look at their lists again.
            daemon.registry.apply(None).await;
        }
        Ok(Reviews { servers })
    }

    SessionsList(Context { daemon, .. }, _) {
        Ok(SessionList { sessions: daemon.registry.sessions().await })
    }

    SessionsClose(Context { daemon, .. }, params) {
        Ok(SessionList { sessions: daemon.registry.close_session(&params).await? })
    }

    ConfigAdd(cx, params) {
        let server = params.server.clone();
        let project = params.project;
        let edited = cx.edit(|settings, caller| setup::add(settings, params, caller)).await?;
        cx.check_in_force(&server)?;
        cx.unpin(&server, project).await;
        Ok(cx.warn_of_namesake(&server, edited))
    }

    ConfigRemove(cx, ServerParams { server }) {
        let name = server.clone();
        let edited = cx.edit(move |settings, caller| setup::remove(settings, &name, caller)).await?;
        Ok(cx.warn_of_namesake(&server, edited))
    }

    ConfigRemoveFromProject(cx, ServerParams { server }) {
        let name = server.clone();
        let edited = cx.edit(move |settings, caller| setup::remove_from_project(settings, &name, caller)).await?;
        Ok(cx.warn_of_namesake(&server, edited))
    }

    ConfigEnable(cx @ Context { daemon, who, .. }, params) {
        let is_known = daemon.tools.has_tool(who, &params.name).await == Some(Ok(()));
        cx.edit(move |settings, caller| setup::switch(settings, &params, true, is_known, caller)).await
    }

    ConfigDisable(cx @ Context { daemon, who, .. }, params) {
        let found = daemon.tools.has_tool(who, &params.name).await;
        let is_known = found == Some(Ok(()));
        let is_one_tool = daemon.tools.entry(who, &params.name).is_err() && !params.name.contains('*');
        let mut edited = cx.edit(move |settings, caller| setup::switch(settings, &params, false, is_known, caller)).await?;
        if is_one_tool && let Some(Err(unknown)) = found {
            edited.problems.push(Problem::new(Severity::Warning, None, unknown));
        }
        Ok(edited)
    }

    ConfigScope(cx, params) {
        let server = params.server.clone();
        let edited = cx.edit(|settings, caller| setup::set_scope(settings, params, caller)).await?;
        cx.check_in_force(&server).map(|()| edited)
    }

    ConfigImport(cx, params) {
        let subject = format!("the import of {:?}", params.sources);
        let preview = ImportParams { dry_run: true, ..params.clone() };
        let preview = cx.look(subject, |settings, caller| setup::import(settings, preview, caller)).await?;
        if params.dry_run {
            return Ok(preview);
        }
        cx.edit(|settings, caller| setup::import(settings, params, caller)).await
    }

    ConfigInstall(cx @ Context { daemon, who, .. }, params) {
        let result = setup::install(&daemon.settings, &daemon.registry, &daemon.tools, &who.client, params).await?;
        if result.written {
            cx.put_in_force().await?;
        }
        Ok(result)
    }

    ConfigTrust(cx @ Context { daemon, who, .. }, params) {
        let subject = format!("the project in {:?}", who.client.caller().workspace);
        let mut report = cx.look(subject, |settings, caller| setup::trust(settings, TrustParams::default(), caller)).await?;
        if params != TrustParams::default() {
            let is_revoking = params.revoke;
            report = cx.edit(|settings, caller| setup::trust(settings, params, caller)).await?;
            if is_revoking {
                daemon.registry.distrust_folder(&report.workspace);
            }
        }
        for entry in daemon.tools.entries(who) {
            if !entry.disabled && !daemon.registry.check_folder(&entry, &who.client).await {
                report.folder_servers.push(entry.name.to_string());
            }
        }
        Ok(report)
    }

    ConfigDescribe(Context { daemon, .. }, _) {
        let schema: serde_json::Value = serde_json::from_str(CONFIG_SCHEMA).expect("a test reads it");
        Ok(ConfigDescription { file: daemon.places.config.clone(), schema: Json::of(&schema) })
    }

    ConfigReload(Context { daemon, who, .. }, _) {
        daemon.registry.reload(Some(&who.client.caller())).await?;
        clutter::left_on_disk();
        daemon.http.reconcile().await;
        let mut report = daemon.registry.report_changes();
        report.problems = daemon.settings.current().problems(who.client.caller().workspace.as_deref());
        daemon.add_faults(&mut report.problems).await;
        Ok(report)
    }

    HistoryList(cx, params) {
        let mut calls = cx.daemon.tools.history.list(params).await?;
        calls.retain(|call| cx.may_know_of(&call.server, &call.tool));
        Ok(History { calls })
    }

    HistorySubscribe(Context { daemon, connection, .. }, _) {
        connection.subscriptions.follow_history(&daemon.tools, &connection.peer);
        Ok(Empty {})
    }

    DaemonStatus(cx @ Context { daemon, who, .. }, _) {
        let caller = &who.client.caller();
        let mut problems = cx.problems().await;
        daemon.add_faults(&mut problems).await;
        let info = DaemonInfo {
            pid: std::process::id(),
            version: VERSION.to_owned(),
            uptime_seconds: daemon.started.elapsed().as_secs(),
            memory_bytes: blocking::run("the daemon's own memory figure", os::own_memory).await.ok().flatten(),
            clients: daemon.clients.all().len(),
            socket: daemon.places.socket.clone(),
            config: daemon.places.config.clone(),
            http: daemon.http.status().and_then(Result::ok),
        };
        let mut servers = daemon.registry.status(caller).await;
        // A row holds the server's last words.
        servers.retain(|row| who.client.profile().is_none() || daemon.tools.entry(who, &row.name).is_ok());
        let calls = daemon.tools.history.running();
        Ok(Status { daemon: info, servers, problems, clients: daemon.clients.status(), calls })
    }

    DaemonLogs(cx, params) {
        super::logs::read(cx, params).await
    }

    RpcDiscover(_, _) {
        Ok(super::discover::document())
    }

    DaemonDrain(Context { daemon, .. }, _) {
        let _drained = daemon.tools.work.drain(daemon.registry.drain_timeout()).await;
        daemon.stop.cancel();
        Ok(Empty {})
    }

    DaemonShutdown(Context { daemon, .. }, _) {
        daemon.stop.cancel();
        Ok(Empty {})
    }
}
