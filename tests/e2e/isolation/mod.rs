//! One bad server, input, client, file or disk never holds up the others.

mod costs;
mod floods;
mod instances;
mod recovery;
