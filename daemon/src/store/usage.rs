//! The ledger of what models' replies have cost. It holds numbers and names, and no text.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rusqlite::{Connection, params};
use swb_protocol::{Result, Usage, UsageReport, UsageTotal};

use super::Store;

/// A count that no sum can overflow with, whatever a provider claims.
const MOST_TOKENS: u64 = 1 << 40;

/// Counts what one turn or one sampling uses. It writes that down when it is dropped, so a turn that
/// is cancelled counts too.
pub struct Meter {
    pub usage: Usage,
    store: Store,
    model: String,
    client: String,
    turns: u32,
}

impl Store {
    pub fn meter(&self, model: &str, client: &str, is_turn: bool) -> Meter {
        let (model, client) = (model.to_owned(), client.to_owned());
        Meter { usage: Usage::default(), store: self.clone(), model, client, turns: is_turn.into() }
    }

    pub async fn usage(&self, since: Option<Duration>) -> Result<UsageReport> {
        let first_hour = since.and_then(|span| SystemTime::now().checked_sub(span)).map_or(0, hour);
        self.read(move |database| {
            Ok(UsageReport {
                total: totals(database, "NULL", first_hour)?.pop().unwrap_or_default(),
                models: totals(database, "model", first_hour)?,
                clients: totals(database, "client", first_hour)?,
            })
        })
        .await
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        let Usage {
            input_tokens,
            output_tokens,
            cached_tokens,
            cache_write_tokens,
            reasoning_tokens,
            cost,
        } = self.usage;
        let [input, output, cached, cache_write, reasoning] =
            [input_tokens, output_tokens, cached_tokens, cache_write_tokens, reasoning_tokens]
                .map(|count| count.min(MOST_TOKENS).cast_signed());
        let (model, client) = (std::mem::take(&mut self.model), std::mem::take(&mut self.client));
        let (hour, turns) = (hour(SystemTime::now()), self.turns);
        let add = "INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10) \
            ON CONFLICT DO UPDATE SET turns = turns + ?4, input = input + ?5, output = output + ?6, \
            cached = cached + ?7, cache_write = cache_write + ?8, reasoning = reasoning + ?9, \
            cost = coalesce(cost + ?10, cost, ?10)";
        self.store.post(move |database| {
            let values = params![
                hour,
                model,
                client,
                turns,
                input,
                output,
                cached,
                cache_write,
                reasoning,
                cost
            ];
            database.prepare_cached(add)?.execute(values)
        });
    }
}

/// The sums for each value of the expression `name`.
fn totals(database: &Connection, name: &str, first_hour: i64) -> rusqlite::Result<Vec<UsageTotal>> {
    let query = format!(
        "SELECT {name} AS name, sum(turns), sum(input), sum(output), sum(cached), sum(cache_write), \
         sum(reasoning), sum(cost) FROM usage WHERE hour >= ? \
         GROUP BY name ORDER BY sum(input + output) DESC, name"
    );
    let read = |row: &rusqlite::Row<'_>| {
        let count = |column| row.get::<_, i64>(column).map(i64::cast_unsigned);
        let usage = Usage {
            input_tokens: count(2)?,
            output_tokens: count(3)?,
            cached_tokens: count(4)?,
            cache_write_tokens: count(5)?,
            reasoning_tokens: count(6)?,
            cost: row.get(7)?,
        };
        Ok(UsageTotal { name: row.get(0)?, turns: count(1)?, usage })
    };
    database.prepare_cached(&query)?.query_map([first_hour], read)?.collect()
}

fn hour(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| (since.as_secs() / 3600).cast_signed())
}
