mod files;
mod fixture;
mod layering;
mod presets;
mod reference;
mod refusals;
mod resuming;
