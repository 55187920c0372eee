## What the suites have in common: several games in one process, on ENet or on pinhole.
extends Node

const Game = preload("res://game.gd")
const PATIENCE_MS = 30_000
const ENET_PORT = 7000

## One of "enet", "direct", "relayed" and "star".
var network
var server
var is_passing = true
## The game that has last begun to host.
var host


func check(holds, what):
	if not holds:
		is_passing = false
		push_error("%s on %s: %s" % [name, network, what])


func check_equal(seen, expected):
	var is_equal = typeof(seen) == typeof(expected) and seen == expected
	check(is_equal, "expected %s, but saw %s" % [str(expected).left(999), str(seen).left(999)])


func until(condition, what):
	var deadline = Time.get_ticks_msec() + PATIENCE_MS
	while not condition.call() and Time.get_ticks_msec() < deadline:
		await get_tree().process_frame
	check(condition.call(), "waited in vain for " + what)


## Long enough on loopback for anything to arrive that should not.
func settle():
	await get_tree().create_timer(0.25).timeout


func add_game():
	var game = Game.new()
	game.name = "Game%d" % get_child_count()
	add_child(game)
	return game


func new_peer(options = {}):
	var peer = PinholeMultiplayerPeer.new()
	peer.relay_only = network == "relayed"
	peer.star = network == "star"
	for option in options:
		check(option in peer, "an option " + option)
		peer.set(option, options[option])
	return peer


func start_hosting(game, options = {}):
	host = game
	if network == "enet":
		game.peer = ENetMultiplayerPeer.new()
		game.peer.set_bind_ip("127.0.0.1")
		check_equal(game.peer.create_server(ENET_PORT, options.get("max_players", 33) - 1), OK)
	else:
		game.peer = new_peer(options)
		check_equal(game.peer.create_room(server), OK)
	game.api.multiplayer_peer = game.peer


func open(options = {}, game = add_game()):
	start_hosting(game, options)
	if network != "enet":
		await until(func(): return game.peer.code != "", "a code")
	return game


func start_joining(game, options = {}):
	if network == "enet":
		game.peer = ENetMultiplayerPeer.new()
		check_equal(game.peer.create_client("127.0.0.1", ENET_PORT), OK)
		# Otherwise it takes half a minute to give up on a server that refuses it.
		game.peer.get_peer(1).set_timeout(8, 2000, 4000)
	else:
		game.peer = new_peer(options)
		check_equal(game.peer.join_code(server, host.peer.code), OK)
	game.api.multiplayer_peer = game.peer
	return game


func join(options = {}, game = add_game()):
	start_joining(game, options)
	await until(func(): return ["connected_to_server"] in game.events, "a connection")
	if network == "enet":
		game.peer.get_peer(1).set_timeout(32, 5000, 30000)
	return game


## A host and guests who all know each other, with their events cleared.
func room_of(count, options = {}):
	var games = [await open(options)]
	while games.size() < count:
		games.append(await join(options))
	await all_know_each_other(games)
	for game in games:
		game.events.clear()
	return games


func all_know_each_other(games):
	var knows_all = func(game): return game.api.get_peers().size() == games.size() - 1
	await until(func(): return games.all(knows_all), "everyone to know everyone")


func all_direct(games):
	for game in games:
		for id in game.api.get_peers():
			await until(func(): return game.peer.get_path_info(id).direct, "a direct path")


## Has the engine keep quiet about errors that are meant to happen.
func quietly(action):
	Engine.print_error_messages = false
	var result = await action.call()
	Engine.print_error_messages = true
	return result
