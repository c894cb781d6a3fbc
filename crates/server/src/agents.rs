//! The routes about agents.

use std::sync::Arc;

use axum::{
    extract::State,
    http::{HeaderMap, StatusCode},
    response::Response,
};
use corral_agents::Agents;
use corral_http::{ApiResult, Json, Path, Routes, progress, routes};
use corral_protocol::{
    agent::{AgentInfo, AgentList, InstallAgent, ModeList, ModelList},
    id::AgentId,
};

pub fn routes(agents: Arc<Agents>) -> Routes {
    routes![list_agents, list_models, list_modes, install_agent].with_state(agents)
}

/// List agents
#[utoipa::path(get, path = "/v1/agents", tag = "agents",
    responses((status = 200, description = "The built-in agents and those in the config", body = AgentList)))]
async fn list_agents(State(agents): State<Arc<Agents>>) -> Json<AgentList> {
    Json(AgentList { agents: agents.list().await })
}

/// List an agent's models
#[utoipa::path(get, path = "/v1/agents/{agent}/models", tag = "agents", params(("agent" = String, Path)),
    responses((status = 200, description = "What the agent itself offers", body = ModelList)))]
async fn list_models(
    State(agents): State<Arc<Agents>>,
    Path(id): Path<AgentId>,
) -> ApiResult<Json<ModelList>> {
    Ok(Json(ModelList { models: agents.models(&id).await? }))
}

/// List an agent's modes
#[utoipa::path(get, path = "/v1/agents/{agent}/modes", tag = "agents", params(("agent" = String, Path)),
    responses((status = 200, description = "The values that `agentMode` takes", body = ModeList)))]
async fn list_modes(State(agents): State<Arc<Agents>>, Path(id): Path<AgentId>) -> ApiResult<Json<ModeList>> {
    Ok(Json(ModeList { modes: agents.modes(&id).await? }))
}

/// Install an agent
///
/// With `Accept: text/event-stream`, reports progress until the answer.
#[utoipa::path(post, path = "/v1/agents/{agent}/install", tag = "agents", params(("agent" = String, Path)),
    request_body = InstallAgent, responses((status = 200, description = "Installed and checked", body = AgentInfo)))]
async fn install_agent(
    State(agents): State<Arc<Agents>>,
    Path(id): Path<AgentId>,
    headers: HeaderMap,
    Json(request): Json<InstallAgent>,
) -> Response {
    progress::respond(&headers, StatusCode::OK, |report| async move {
        agents.install(&id, request.version.as_deref(), &move |step| report.step(step)).await
    })
    .await
}
