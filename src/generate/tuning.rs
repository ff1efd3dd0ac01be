//! The chances, weights, costs and limits of the search. A change here is judged by the generator's benchmarks.

use fastrand::Rng;

#[derive(Clone, Copy)]
pub struct Percent(pub u32);

#[derive(Clone, Copy)]
pub struct OneIn(pub u32);

impl OneIn {
    pub fn strikes(self, rng: &mut Rng) -> bool {
        rng.u32(..self.0) == 0
    }
}

// How much work the search does. The unit of work is the simplest case, so that the search is repeatable.

/// For a file of the usual size.
pub const WORK: f32 = 15_000.0;
pub const USUAL_POINTS: f32 = 400.0;
pub const LEAST_WORK_SHARE: f32 = 0.8;
pub const MOST_WORK_SHARE: f32 = 3.0;
pub const CASES_PER_ROUND: usize = 160;
/// The rest of a round is made up anew.
pub const QUEUED_PER_ROUND: usize = 100;
/// The search ends after so many rounds that reach nothing new.
pub const IDLE_ROUNDS: f32 = 30.0;
pub const IDLE_ROUNDS_WHEN_COVERED: u32 = 3;
/// After this much work in vain, a target leaves more and more of it to the others.
pub const TARGET_PATIENCE: f32 = 800.0;
/// So many function calls are one more unit of work.
pub const CALLS_PER_UNIT: f32 = 1200.0;
/// A case that ends its process or runs into the clock costs as much as this many.
pub const DEATH_WORK: f32 = 250.0;
/// How long a point that only ill-typed input reaches stays open.
pub const TRIES_FOR_A_WELL_TYPED_CASE: u32 = 60;
pub const CASES_KEPT_PER_POINT: usize = 6;
pub const CASES_KEPT_PER_MUTANT: usize = 32;
/// How often one failing case is changed to get further.
pub const MAX_REPAIRS: u8 = 8;
/// A hunt looks for cases that kill the surviving mutants.
pub const HUNTS: usize = 5;
/// Pairs of runs in one hunt, for the simplest cases.
pub const HUNT_SIZE: f32 = 600.0;
pub const DEATHS_THAT_END_HUNTS: usize = 4;
pub const SHRINK_ROUNDS: usize = 24;
pub const SHRINK_TRIES_PER_ROUND: usize = 4;

// What a case costs its reader. Of the cases that reach a goal, the cheapest becomes the test.

/// A case that costs this much more is worth having only if nothing else reaches a branch.
pub const ILL_TYPED: u32 = 400;
pub const STEP_COST: u32 = 12;
/// For a call whose result is unused, or an attribute that is set from outside.
pub const STRAY_STEP_COST: u32 = 40;
pub const PRIVATE_STEP_COST: u32 = 120;
pub const FILE_OR_VARIABLE_COST: u32 = 8;
pub const NEEDED_PATCH_COST: u32 = 4;
pub const OPTIONAL_PATCH_COST: u32 = 45;
/// Numbers and invented texts cost more as they grow longer.
pub const VALUE_COST: u32 = 3;
pub const FITTING_TEXT_COST: u32 = 2;
pub const INVENTED_TEXT_COST: u32 = 6;
pub const EMPTY_VALUE_COST: u32 = 8;
/// A kind is unlikely if another is this many times as likely.
pub const ODD_KIND_RATIO: f32 = 8.0;
/// For a value of a kind that its use makes unlikely.
pub const ODD_VALUE_COST: u32 = 30;
pub const FAKE_FOR_A_CLASS_COST: u32 = 14;
pub const ERROR_COST: u32 = 10;
pub const PRIVATE_CLASS_COST: u32 = 40;
pub const FACTORY_CALL_COST: u32 = 20;
/// For a case that only ends in its own mock's error.
pub const PASSED_ON_ERROR_COST: u32 = 60;
/// A crash on a case that costs more is no suspected bug.
pub const PLAUSIBLE_CRASH_COST: u32 = 80;
/// What every test costs, however small.
pub const TEST_COST: u32 = 10;

// Which case runs next.

/// Instead of going on from one that came close.
pub const FRESH_CASE: Percent = Percent(22);
pub const AIM_AT_OPEN_POINT: Percent = Percent(88);
pub const GO_ON_FROM_CHEAPEST: Percent = Percent(30);
pub const ONLY_CONSTANTS_OF_GOAL: Percent = Percent(50);
pub const COMPARISON_NEAR_GOAL: Percent = Percent(70);
/// Instead of changing the case at random.
pub const STEER_BY_COMPARISON: Percent = Percent(35);
pub const REPAIR_WITHOUT_NEWS: Percent = Percent(30);
pub const STEER_KNOWN_COMPARISON: Percent = Percent(40);
pub const REPLACE_CASE_OF_MUTANT: OneIn = OneIn(16);
pub const REPLACE_CASE_OF_POINT: OneIn = OneIn(3);

// Which kind of value a slot without a type gets. Each is added to the weight of the kinds that it speaks for.

/// What a kind starts with, against 1 for texts and integers, and how much of that is left once a use is known.
pub const COMMON_KIND: f32 = 0.3;
pub const RARE_KIND: f32 = 0.08;
pub const HABIT_BESIDE_USE: f32 = 0.2;
/// For a kind with all the attributes that the code uses, times what it starts with, or at least the second.
pub const HAS_USED_MEMBERS: f32 = 30.0;
pub const LEAST_HABIT: f32 = 0.25;
pub const CALLED: f32 = 40.0;
/// A use that few kinds allow, such as reading a key.
pub const CLEAR_USE: f32 = 15.0;
/// One that several allow, such as a loop or a sum.
pub const LIKELY_USE: f32 = 4.0;
pub const USED_AS_PATH: f32 = 8.0;
pub const SIZED: f32 = 3.0;
pub const SHOWN: f32 = 2.0;
/// The kind of an example, a default or what it is compared with.
pub const SEEN_KIND: f32 = 12.0;
pub const TESTED_CLASS: f32 = 4.0;
pub const NAME_ALONE: f32 = 6.0;
pub const NAME_BESIDE_USE: f32 = 3.0;
pub const MAP_AS_DATA: f32 = 2.0;
/// By whether a built-in kind has all the attributes that the code uses.
pub const OWN_CLASS_THAT_FITS: f32 = 25.0;
pub const OWN_CLASS_BESIDE_A_BUILT_IN: f32 = 2.0;
pub const FAKE_WHERE_NOTHING_FITS: f32 = 20.0;
pub const FAKE_BESIDE_A_BUILT_IN: f32 = 0.6;

// Which value a declared type gets. Each is a weight against 1 for the usual choice.

pub const NOTHING_IN_A_UNION: f32 = 0.3;
/// Where a value may nest no deeper.
pub const NOTHING_AT_FULL_DEPTH: f32 = 50.0;
pub const DECLARED_CLASS_ITSELF: f32 = 4.0;
pub const ABSTRACT_SUBCLASS: f32 = 0.2;
pub const OWN_CLASS_OVER_FAKE: f32 = 3.0;
pub const MOCK_FOR_ABSTRACT_METHOD: Percent = Percent(70);
pub const ALLOWED_BY_A_FIELD: Percent = Percent(90);
pub const ARRAY_OF_ROWS: Percent = Percent(35);
pub const MISSING_COLUMN: Percent = Percent(10);
pub const TEXTS_BY_COLUMN_NAME: Percent = Percent(70);
pub const COLUMN_WITH_FRACTIONS: Percent = Percent(30);
pub const SEVERAL_FLAGS: Percent = Percent(30);
pub const LIBRARY_CLASS_OVER_FAKE: f32 = 0.7;

// How values are invented. Where several bounds share a die, each takes what the earlier ones leave.

/// A spy in place of a value, the more rarely the more spies the slot has had.
pub const FIRST_SPIES: Percent = Percent(40);
pub const LATER_SPIES: Percent = Percent(5);
pub const LAST_SPIES: Percent = Percent(1);
/// Of 100: a value that is known already. The rest are new.
pub const RECALL_EXAMPLE: u32 = 35;
pub const RECALL_COMPARED: u32 = 55;
pub const RECALL_BY_NAME: u32 = 63;
/// Of 100: an integer. The rest are large.
pub const INTEGER_SMALL: u32 = 55;
pub const INTEGER_NEAR_CONSTANT: u32 = 85;
/// Of 100: a text. The rest are joined from pieces.
pub const TEXT_PLAIN: u32 = 30;
pub const TEXT_BY_NAME: u32 = 45;
pub const TEXT_EMPTY: u32 = 50;
pub const TEXT_PRODUCED: u32 = 57;
pub const TEXT_FROM_CODE: u32 = 78;
/// Of 10: one of those pieces. The rest are signs.
pub const PIECE_FROM_CODE: u32 = 5;
pub const PIECE_PLAIN: u32 = 7;
pub const CONTEXT_MANAGER_WHERE_ENTERED: Percent = Percent(85);
pub const JSON_WHERE_PARSED: Percent = Percent(85);
pub const NULL_FOR_NOTHING: Percent = Percent(40);
pub const ECHO_FOR_FUNCTION: Percent = Percent(30);
pub const STREAM_OF_TEXT: Percent = Percent(75);
pub const JSON_OBJECT: Percent = Percent(70);
pub const ITEM_LIKE_THE_FIRST: Percent = Percent(85);
pub const UNUSED_KEYS: Percent = Percent(10);
pub const SINGLE_REPLY: Percent = Percent(80);
pub const MOCK_RAISES_WHERE_CAUGHT: Percent = Percent(18);
pub const MOCK_RAISES: Percent = Percent(3);
pub const MOCK_CALLS_BACK: Percent = Percent(70);
pub const NOTHING_FOR_IGNORED_REPLY: Percent = Percent(40);
pub const FLOAT_FROM_CODE: OneIn = OneIn(4);
pub const UNCAUGHT_ERROR: OneIn = OneIn(8);
/// A class other than those that the code tests the value against.
pub const UNTESTED_CLASS: OneIn = OneIn(4);
pub const CONSTANT_FROM_AFAR: OneIn = OneIn(5);
pub const UNUSUAL_CHARACTER: OneIn = OneIn(8);
pub const RECEIVER_FROM_ANOTHER_RESULT: Percent = Percent(12);
pub const KNOWN_CONSTRUCTION: Percent = Percent(45);
pub const FACTORY_FOR_CONSTRUCTOR: Percent = Percent(30);
pub const ILL_TYPED_ARGUMENT: Percent = Percent(2);
pub const OPTIONAL_PATCHES: Percent = Percent(15);
pub const ADD_ATTRIBUTE_THAT_WAS_NOT_MISSED: Percent = Percent(50);

// How a case is changed.

/// Of 100: what changes. The rest change the patches.
pub const CHANGE_VALUE: u32 = 48;
pub const CHANGE_ARGUMENTS: u32 = 60;
pub const CHANGE_STEPS: u32 = 72;
pub const CHANGE_SHARE_VALUE: u32 = 76;
pub const CHANGE_SURROUNDINGS: u32 = 88;
pub const CHANGE_REPLACE_SPIES: u32 = 93;
/// Of 20: how the steps change. The rest remove one.
pub const STEP_INSERT: u32 = 7;
pub const STEP_APPEND: u32 = 11;
pub const STEP_ASSIGN: u32 = 13;
pub const STEP_REPEAT: u32 = 16;
pub const STEP_PREPEND: u32 = 18;
/// Of 20: how a text changes. The rest put another number in.
pub const EDIT_APPEND: u32 = 4;
pub const EDIT_PREPEND: u32 = 6;
pub const EDIT_INSERT: u32 = 10;
pub const EDIT_REPLACE: u32 = 13;
pub const EDIT_REMOVE: u32 = 15;
pub const EDIT_CUT: u32 = 16;
pub const EDIT_DOUBLE: u32 = 17;
pub const EDIT_UPPER_CASE: u32 = 18;
pub const EDIT_BETWEEN_WORDS: Percent = Percent(70);
pub const PAUSE_WHERE_CLOCK_IS_READ: Percent = Percent(30);
pub const NEW_REPLY: Percent = Percent(40);
pub const ALTER_INSTEAD_OF_INVENT: Percent = Percent(55);
pub const ILL_TYPED_CHANGE: Percent = Percent(4);
pub const GROW: Percent = Percent(60);
pub const REPEATED_ITEM: OneIn = OneIn(4);
pub const REPLY_REPLACES_ALL: Percent = Percent(40);
pub const UNKNOWN_KEY: OneIn = OneIn(4);
pub const BROKEN_JSON: Percent = Percent(30);
pub const DROP_ARGUMENT: Percent = Percent(25);
pub const STEP_ON_SAME_RECEIVER: Percent = Percent(60);
pub const REPEAT_WITH_SAME_ARGUMENTS: Percent = Percent(50);
pub const SHARE_EARLIER_RESULT: Percent = Percent(35);
pub const VARIABLE_IS_A_SWITCH: Percent = Percent(25);
pub const SET_VARIABLE: Percent = Percent(90);
pub const FOLDER_FOR_FILE: Percent = Percent(8);
pub const FOLDER_WITH_ENDING: Percent = Percent(12);
pub const FOLDER_WITHOUT_ENDING: Percent = Percent(55);
pub const PARENT_OF_WRITTEN_PATH: Percent = Percent(60);
pub const ENTRY_IN_FOLDER: Percent = Percent(55);
pub const ENTRY_IS_FOLDER: Percent = Percent(25);
pub const LINK_FOR_FILE: Percent = Percent(20);
pub const MAKE_PATH: Percent = Percent(92);
/// Instead of removing one.
pub const ADD_PATCH: Percent = Percent(75);
pub const INSTANCE_OF_TESTED_CLASS: Percent = Percent(80);
pub const APPEND_WANTED_TEXT: Percent = Percent(40);
/// By the distance between what was compared and what is wanted.
pub const SHIFT_NUMBER: Percent = Percent(50);
