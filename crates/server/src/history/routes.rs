//! The routes that read sessions. Whoever mounts them supplies the [`History`] as an extension.

use axum::{Extension, http::HeaderMap, response::Response};
use corral_http::{ApiResult, Json, Path, Query, Routes, routes, sse};
use corral_protocol::{
    event::{Event, EventPage},
    id::SessionId,
    session::{Session, SessionList},
};
use serde::Deserialize;
use utoipa::IntoParams;

use crate::{History, feed};

pub fn routes() -> Routes {
    routes![list_sessions, get_session, list_events, stream_events]
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RawQuery {
    /// Add the agent's own line to each event that came from one.
    #[serde(default)]
    pub include_raw: bool,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct OffsetQuery {
    /// Start after this sequence.
    #[serde(default)]
    pub offset: u64,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct LimitQuery {
    /// 1,000 by default. A page also ends at 10,000 events or 8 MiB.
    pub limit: Option<usize>,
}

/// List sessions
#[utoipa::path(get, path = "/v1/sessions", tag = "sessions",
    responses((status = 200, description = "Every session, oldest first", body = SessionList)))]
async fn list_sessions(Extension(history): Extension<History>) -> ApiResult<Json<SessionList>> {
    Ok(Json(SessionList { sessions: history.sessions().await? }))
}

/// Get a session
#[utoipa::path(get, path = "/v1/sessions/{id}", tag = "sessions", params(("id" = String, Path)),
    responses((status = 200, description = "The session", body = Session)))]
async fn get_session(
    Extension(history): Extension<History>,
    Path(id): Path<SessionId>,
) -> ApiResult<Json<Session>> {
    Ok(Json(history.session(&id).await?))
}

/// Read a page of events
#[utoipa::path(get, path = "/v1/sessions/{id}/events", tag = "sessions",
    params(("id" = String, Path), OffsetQuery, LimitQuery, RawQuery),
    responses((status = 200, description = "Events in order", body = EventPage)))]
async fn list_events(
    Extension(history): Extension<History>,
    Path(id): Path<SessionId>,
    Query(OffsetQuery { offset }): Query<OffsetQuery>,
    Query(LimitQuery { limit }): Query<LimitQuery>,
    Query(RawQuery { include_raw }): Query<RawQuery>,
) -> ApiResult<Response> {
    Ok(feed::page(history.follow(&id, offset, include_raw).await?, limit).await?)
}

/// Follow events
///
/// Each event's `id` is its sequence. The stream ends after `session.ended`, or when the server stops.
#[utoipa::path(get, path = "/v1/sessions/{id}/events/sse", tag = "sessions",
    params(("id" = String, Path), OffsetQuery, RawQuery,
           ("Last-Event-ID" = Option<u64>, Header, description = "Takes the place of `offset`")),
    responses((status = 200, description = "Events in order", content_type = "text/event-stream", body = Event)))]
async fn stream_events(
    Extension(history): Extension<History>,
    Path(id): Path<SessionId>,
    Query(OffsetQuery { offset }): Query<OffsetQuery>,
    Query(RawQuery { include_raw }): Query<RawQuery>,
    headers: HeaderMap,
) -> ApiResult<Response> {
    Ok(feed::follow(history.follow(&id, sse::cursor(&headers, offset)?, include_raw).await?))
}
