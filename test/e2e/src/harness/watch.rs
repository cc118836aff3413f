//! An open watch.

use anyhow::{Context, Result};
use http_body_util::BodyExt;
use kube::client::Body;
use serde_json::Value;

use crate::{Object, in_time};

#[derive(Debug)]
pub struct Watch {
    body: Body,
    unread: Vec<u8>,
}

impl Watch {
    pub(crate) fn new(body: Body) -> Self {
        Self { body, unread: Vec::new() }
    }

    /// The next `{"type", "object"}`, or `None` once the server has ended the watch.
    pub async fn next_or_end(&mut self) -> Result<Option<Value>> {
        loop {
            if let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
                let line: Vec<_> = self.unread.drain(..=end).collect();
                return Ok(Some(serde_json::from_slice(&line)?));
            }
            let Some(frame) = in_time("a watch event", self.body.frame()).await? else {
                return Ok(None);
            };
            self.unread.extend(frame?.into_data().unwrap_or_default());
        }
    }

    pub async fn event(&mut self) -> Result<Value> {
        self.next_or_end().await?.context("the watch has ended")
    }

    /// The next events, each as its type and name: `ADDED prices`.
    pub async fn next(&mut self, count: usize) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for _ in 0..count {
            let event = self.event().await.with_context(|| format!("after {lines:?}"))?;
            let line = format!("{} {}", event.text("/type"), event["object"].name());
            lines.push(line.trim_end().into());
        }
        Ok(lines)
    }
}
