## A node to spawn, with one property that is always synchronized and one that is sent when it changes.
extends Node

var place = 0
var label = ""
var pokes = []


## The data is the node's name and its authority.
static func make(data):
	var pawn = new()
	pawn.name = data[0]
	var config = SceneReplicationConfig.new()
	config.add_property(".:place")
	config.add_property(".:label")
	config.property_set_replication_mode(".:label", config.REPLICATION_MODE_ON_CHANGE)
	var synchronizer = MultiplayerSynchronizer.new()
	synchronizer.name = "Synchronizer"
	synchronizer.replication_config = config
	pawn.add_child(synchronizer)
	pawn.set_multiplayer_authority(data[1])
	return pawn


@rpc("any_peer", "reliable")
func poke():
	pokes.append(multiplayer.get_remote_sender_id())


@rpc("any_peer", "unreliable")
func nudge():
	poke()
