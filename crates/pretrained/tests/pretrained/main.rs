mod architecture;
mod fake_hub;
mod fixtures;
mod folders;
mod hub;
mod prompts;
mod templates;
