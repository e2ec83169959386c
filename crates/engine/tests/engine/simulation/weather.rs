//! What befalls each request.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Get,
    List,
    Put,
    /// A commit, or a change to a lease.
    ConditionalPut,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Served,
    /// It fails, and is not applied.
    Fails,
    /// It is applied, and the client is told that it failed.
    LosesReply,
    /// It is applied twice, as when an HTTP client retries, and the client gets the second answer.
    SentTwice,
    /// The client is told that it failed, and it is applied afterwards.
    LandsLate,
    /// Like a late one if it is conditional, or else a lost reply. The client is then cut off for a second or two.
    Outage,
    /// It is applied, and the client stands still for longer than a lease lasts.
    Freeze,
    /// It is applied, and is the last that the client ever sends.
    Crash,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weather {
    /// Only delays.
    Calm,
    /// So many in a thousand requests meet a fault, and a quarter of the conditional ones.
    Stormy { per_thousand: u64 },
    /// One request of each client does.
    OneFault { step: usize, fate: Fate },
}

impl Weather {
    /// The fate of a client's `step`th request.
    pub fn fate(self, kind: Kind, path: &str, step: usize, dice: u64) -> Fate {
        use Fate::*;
        let per_thousand = match self {
            Self::Stormy { per_thousand } => per_thousand,
            Self::OneFault { step: chosen, fate } if step == chosen => return fate,
            _ => return Served,
        };
        let (per_thousand, weights): (_, &[_]) = match kind {
            Kind::ConditionalPut => {
                (250, &[(LosesReply, 5), (SentTwice, 4), (Fails, 2), (LandsLate, 2), (Outage, 2), (Crash, 1)])
            }
            // No lease can stop a writer that stands still between renewing it and sending its commit.
            Kind::Get | Kind::List if !path.contains("/.locks/") => {
                (per_thousand, &[(Fails, 4), (Freeze, 3), (Outage, 1), (Crash, 1)])
            }
            _ => (per_thousand, &[(Fails, 3), (LosesReply, 3), (Outage, 1), (Crash, 2)]),
        };
        let faults: Vec<_> = weights.iter().flat_map(|(fate, weight)| vec![*fate; *weight]).collect();
        if dice % 1000 < per_thousand { faults[(dice / 1000) as usize % faults.len()] } else { Served }
    }
}
