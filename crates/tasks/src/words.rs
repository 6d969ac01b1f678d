//! The quick-start task, compiled in: say which of four classes a common word belongs to.
//!
//! The lists are model-written and model-labelled. No word is in two of them.

use crate::rows::{Fields, Row};

const INSTRUCTION: &str = "Reply with one word: Animal, Food, Tool or Place.";
const CLASSES: [&str; 4] = ["Animal", "Food", "Tool", "Place"];

/// One word of each class, so that any run of problems is balanced.
type Round = [&'static str; CLASSES.len()];

pub(crate) struct List {
    pub(crate) source: &'static str,
    rounds: &'static [Round],
}

pub(crate) static LISTS: [List; 3] = [
    List { source: "builtin:words/train", rounds: &TRAIN },
    List { source: "builtin:words/dev", rounds: &DEV },
    List { source: "builtin:words/test", rounds: &TEST },
];

impl List {
    pub(crate) fn rows(&self) -> impl Iterator<Item = Row<'static>> {
        let labelled = self.rounds.iter().flat_map(|round| round.iter().zip(CLASSES));
        labelled.zip(1..).map(|((word, class), line)| {
            let prompt = format!("{INSTRUCTION}\n\nWord: {word}");
            let fields = Fields::from_cells([("prompt", prompt.into()), ("answer", class.into())]);
            Row { line, fields }
        })
    }
}

const TRAIN: [Round; 30] = [
    ["dog", "bread", "hammer", "school"],
    ["cat", "cheese", "screwdriver", "hospital"],
    ["horse", "pizza", "wrench", "park"],
    ["cow", "rice", "pliers", "beach"],
    ["lion", "pasta", "drill", "library"],
    ["tiger", "soup", "shovel", "airport"],
    ["elephant", "cake", "axe", "museum"],
    ["monkey", "apple", "chisel", "church"],
    ["zebra", "banana", "scissors", "village"],
    ["giraffe", "sandwich", "rake", "city"],
    ["wolf", "butter", "hoe", "restaurant"],
    ["fox", "carrot", "crowbar", "hotel"],
    ["bear", "potato", "mallet", "farm"],
    ["deer", "salad", "clamp", "forest"],
    ["sheep", "burger", "trowel", "island"],
    ["goat", "cookie", "hacksaw", "desert"],
    ["pig", "chocolate", "spanner", "office"],
    ["frog", "yogurt", "pickaxe", "station"],
    ["snake", "sausage", "sander", "market"],
    ["eagle", "bacon", "chainsaw", "stadium"],
    ["owl", "noodles", "tweezers", "kitchen"],
    ["whale", "tomato", "knife", "garden"],
    ["dolphin", "onion", "spade", "castle"],
    ["shark", "pancake", "paintbrush", "harbor"],
    ["penguin", "strawberry", "stapler", "theater"],
    ["camel", "cereal", "wheelbarrow", "university"],
    ["kangaroo", "steak", "hatchet", "factory"],
    ["squirrel", "pie", "tongs", "prison"],
    ["donkey", "honey", "awl", "zoo"],
    ["leopard", "broccoli", "sledgehammer", "mountain"],
];

const DEV: [Round; 10] = [
    ["gorilla", "waffle", "handsaw", "town"],
    ["panda", "muffin", "shears", "valley"],
    ["otter", "lettuce", "vise", "bakery"],
    ["parrot", "mango", "scraper", "cinema"],
    ["turtle", "omelette", "pitchfork", "temple"],
    ["lizard", "pudding", "spatula", "playground"],
    ["spider", "taco", "corkscrew", "mall"],
    ["cheetah", "pear", "sickle", "campus"],
    ["hamster", "biscuit", "grinder", "cave"],
    ["sparrow", "spinach", "rasp", "pharmacy"],
];

const TEST: [Round; 20] = [
    ["rabbit", "spaghetti", "saw", "supermarket"],
    ["puppy", "sushi", "jackhammer", "bedroom"],
    ["kitten", "donut", "lathe", "palace"],
    ["rhino", "popcorn", "scythe", "jungle"],
    ["hippo", "bagel", "machete", "cafe"],
    ["koala", "grape", "scalpel", "gym"],
    ["raccoon", "peach", "broom", "classroom"],
    ["beaver", "cabbage", "clippers", "cemetery"],
    ["crocodile", "cucumber", "blowtorch", "courthouse"],
    ["butterfly", "lasagna", "calipers", "warehouse"],
    ["chimpanzee", "burrito", "auger", "meadow"],
    ["hedgehog", "pretzel", "anvil", "canyon"],
    ["pigeon", "oatmeal", "plunger", "downtown"],
    ["swan", "ham", "whisk", "clinic"],
    ["moose", "cupcake", "cleaver", "cathedral"],
    ["hyena", "pineapple", "protractor", "suburb"],
    ["walrus", "stew", "ladle", "plaza"],
    ["toad", "croissant", "peeler", "countryside"],
    ["falcon", "dumpling", "bandsaw", "motel"],
    ["antelope", "watermelon", "cutter", "basement"],
];
