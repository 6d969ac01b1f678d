mod crashes;
mod damage;
mod fixture;
mod metrics;
mod opening;
mod publishing;
