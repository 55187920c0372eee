## One player's scene tree, with a SceneMultiplayer of its own. It notes all that happens to it.
extends Node

const Pawn = preload("res://pawn.gd")

var api = SceneMultiplayer.new()
var spawner = MultiplayerSpawner.new()
var peer:
	set = _set_peer
## The signals of the API, each as its name and arguments.
var events = []
## Those that only pinhole's peer has.
var signals = []
## Each RPC that has arrived, as its sender and value.
var calls = []
var id:
	get:
		return api.get_unique_id()


func _enter_tree():
	get_tree().set_multiplayer(api, get_path())
	for found in api.get_signal_list():
		if ClassDB.class_has_signal("SceneMultiplayer", found.name):
			api.connect(found.name, _recorder(events, found.name))
	spawner.name = "Spawner"
	spawner.spawn_path = ".."
	spawner.spawn_function = Pawn.make
	add_child(spawner)


func _exit_tree():
	api.multiplayer_peer = null
	get_tree().set_multiplayer(null, get_path())


func _set_peer(value):
	peer = value
	if peer is PinholeMultiplayerPeer:
		for found in ClassDB.class_get_signal_list("PinholeMultiplayerPeer", true):
			peer.connect(found.name, _recorder(signals, found.name))


static func _recorder(list, signal_name):
	return func(first = list, second = list, third = list):
		var given = [first, second, third].filter(func(it): return not is_same(it, list))
		list.append([signal_name] + given)


func signals_named(signal_name):
	return signals.filter(func(it): return it[0] == signal_name).map(func(it): return it.slice(1))


func values():
	return calls.map(func(it): return it[1])


@rpc("any_peer", "reliable")
func reliable(value):
	calls.append([api.get_remote_sender_id(), value])


@rpc("any_peer", "unreliable")
func unreliable(value):
	reliable(value)


@rpc("any_peer", "unreliable_ordered")
func ordered(value):
	reliable(value)


@rpc("any_peer", "call_remote", "reliable", 1)
func reliable_on_1(value):
	reliable(value)


@rpc("any_peer", "call_remote", "unreliable", 2)
func unreliable_on_2(value):
	reliable(value)


@rpc("any_peer", "call_remote", "unreliable_ordered", 200)
func ordered_on_200(value):
	reliable(value)


@rpc("authority", "call_local", "reliable")
func everywhere(value):
	reliable(value)
