//! Ending the session of a peer that the game has let go of, but that is never freed.
//!
//! That is easily done: a lambda that uses a local `peer`, and is connected to one of its signals, keeps it alive.
//! ENet would time out, but pinhole's own thread would keep the player in the room for ever.

use std::cell::RefCell;
use std::collections::HashSet;

use godot::prelude::*;

use super::PinholeMultiplayerPeer;
use crate::scene_tree;

thread_local! {
    /// The peers that have had a session, whose threads must not outlive this library.
    static STARTED: RefCell<HashSet<InstanceId>> = RefCell::default();
}

#[godot_api(secondary)]
impl PinholeMultiplayerPeer {
    #[func]
    fn _on_process_frame(&mut self) {
        self.frames_unpolled = self.frames_unpolled.saturating_add(1);
        // After a single frame the game may only be moving it to another API.
        if self.frames_unpolled > 2
            && self.was_assigned == Some(true)
            && !self.serves_scene_multiplayer()
        {
            self.set_session(None);
        }
    }

    /// The game is quitting. Without its connections the peer is freed, and the engine reports no leak.
    #[func(gd_self)]
    fn _on_tree_exited(mut this: Gd<Self>) {
        this.bind_mut().set_session(None);
        let connections = this
            .get_signal_list()
            .iter_shared()
            .flat_map(|signal| {
                Vec::from_iter(
                    this.get_signal_connection_list(&signal.at("name").stringify().to_string())
                        .iter_shared(),
                )
            })
            .collect::<Vec<_>>();
        for connection in connections {
            let callable = connection.at("callable").to::<Callable>();
            // A `SceneMultiplayer` takes its own away later.
            if !is_scene_multiplayers(&callable) {
                connection.at("signal").to::<Signal>().disconnect(&callable);
            }
        }
    }
}

impl PinholeMultiplayerPeer {
    pub(super) fn watch_lifetime(&mut self) {
        let is_first = STARTED.with_borrow_mut(|peers| {
            peers.retain(|id| id.lookup_validity());
            peers.insert(self.base().instance_id())
        });
        if let Some(mut tree) = scene_tree().filter(|_| is_first) {
            tree.connect("process_frame", &self.base().callable("_on_process_frame"));
            if let Some(mut root) = tree.get_root() {
                root.connect("tree_exited", &self.base().callable("_on_tree_exited"));
            }
        }
    }

    pub(super) fn note_poll(&mut self) {
        self.frames_unpolled = 0;
        if self.was_assigned.is_none() {
            self.was_assigned = Some(self.serves_scene_multiplayer());
        }
    }

    /// A game may also use the peer with packets of its own, or with another `MultiplayerAPI`.
    pub(super) fn serves_scene_multiplayer(&self) -> bool {
        let connections = self.base().get_signal_connection_list("peer_connected");
        connections
            .iter_shared()
            .any(|connection| is_scene_multiplayers(&connection.at("callable").to()))
    }
}

fn is_scene_multiplayers(callable: &Callable) -> bool {
    callable.object().is_some_and(|listener| listener.is_class("SceneMultiplayer"))
}

/// For a game without a `SceneTree`, or one that starts a peer while it quits.
pub fn close_all() {
    let peers = STARTED.take().into_iter();
    for mut peer in
        peers.filter_map(|id| Gd::<PinholeMultiplayerPeer>::try_from_instance_id(id).ok())
    {
        peer.bind_mut().set_session(None);
    }
}
