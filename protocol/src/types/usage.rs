//! What models' replies have cost.

use std::ops::AddAssign;

wire! {
    #[derive(Copy)]
    #[serde(default)]
    pub struct Usage {
        /// Includes those that were read from a cache, or written to one.
        pub input_tokens: u64,
        /// Includes the reasoning.
        pub output_tokens: u64,
        pub cached_tokens: u64,
        #[serde(skip_serializing_if = "is_zero")]
        pub cache_write_tokens: u64,
        #[serde(skip_serializing_if = "is_zero")]
        pub reasoning_tokens: u64,
        /// As the provider gave it, in its own currency.
        pub cost: Option<f64>,
    }

    #[serde(default)]
    pub struct UsageParams {
        /// Only what was used in the last so many seconds, rounded up to a whole hour of the clock.
        pub since_seconds: Option<u64>,
    }

    pub struct UsageReport {
        pub total: UsageTotal,
        /// By the name of each model in the config, the most tokens first.
        pub models: Vec<UsageTotal>,
        /// By the name of each client.
        pub clients: Vec<UsageTotal>,
    }

    pub struct UsageTotal {
        pub name: Option<String>,
        pub turns: u64,
        #[serde(flatten)]
        pub usage: Usage,
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        for (own, more) in [
            (&mut self.input_tokens, other.input_tokens),
            (&mut self.output_tokens, other.output_tokens),
            (&mut self.cached_tokens, other.cached_tokens),
            (&mut self.cache_write_tokens, other.cache_write_tokens),
            (&mut self.reasoning_tokens, other.reasoning_tokens),
        ] {
            *own = own.saturating_add(more);
        }
        self.cost = self.cost.into_iter().chain(other.cost).reduce(|a, b| a + b);
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}
