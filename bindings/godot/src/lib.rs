//! The Godot addon: `PinholeMultiplayerPeer` and `PinholeRoomList`.
//!
//! The doc comments of classes and their members become the editor's help.

mod background;
mod failure;
mod filters;
mod optional_dictionary;
mod peer;
mod room_list;
mod session;
mod values;

use godot::classes::{Engine, SceneTree};
use godot::obj::{Gd, Singleton};

fn scene_tree() -> Option<Gd<SceneTree>> {
    Engine::singleton().get_main_loop()?.try_cast().ok()
}

#[allow(unsafe_code, reason = "the engine's entry point")]
mod entry {
    use godot::prelude::*;

    struct Pinhole;

    // SAFETY: the engine is trusted to keep to its interface, and no thread of this library outlives it.
    #[gdextension(entry_symbol = pinhole_init)]
    unsafe impl ExtensionLibrary for Pinhole {
        fn on_stage_deinit(stage: InitStage) {
            if stage == InitStage::Scene {
                crate::peer::close_all();
                crate::background::shut_down();
            }
        }
    }
}
