## Finding rooms, their properties, and the errors that a player sees.
extends "res://suite.gd"


func enter(method, arguments, options = {}):
	var game = add_game()
	game.peer = new_peer(options.merged({game_id = name}))
	check_equal(game.peer.callv(method, [server] + arguments), OK)
	game.api.multiplayer_peer = game.peer
	return game


func entered(method, arguments, options = {}):
	var game = enter(method, arguments, options)
	await until(func(): return ["joined"] in game.signals, "joined")
	return game


func check_closes(game, error, words):
	await until(func(): return game.signals_named("closed"), "closed")
	check_equal(game.signals_named("closed"), [[error, game.peer.error_message]])
	check_equal(game.peer.error, error)
	check(words in game.peer.error_message, game.peer.error_message)


func test_players_who_open_a_named_room_at_once_agree_on_one_host():
	for star in [false, true]:
		var games = range(4).map(func(_n): return enter("join_room", [str(star)], {star = star}))
		await all_know_each_other(games)
		var ids = games.map(func(game): return game.id)
		check_equal(ids.count(1), 1)
		for game in games:
			check(ids.all(func(id): return id == game.id or id in game.api.get_peers()), "same ids")
			check_equal([game.peer.code, game.peer.room_name], ["", str(star)])
			check_equal(game.peer.get_room_properties(), {})


func test_a_named_room_gets_a_new_host_when_all_come_back_at_once():
	var games = []
	for player in ["Ada", "Bo", "Cy"]:
		games.append(await entered("join_room", ["den"], {player_name = player}))
	check_equal(games[0].id, 1)
	games[0].peer.close()
	for guest in games.slice(1):
		var again = func(_error, _message):
			check_equal(guest.peer.join_room(server, "den"), OK)
			guest.api.multiplayer_peer = guest.peer
		guest.peer.closed.connect(again, CONNECT_ONE_SHOT)
	for guest in games.slice(1):
		await until(func(): return guest.signals.count(["joined"]) == 2, "a second join")
	await all_know_each_other(games.slice(1))
	check_equal([games[1].id, games[2].id].count(1), 1)
	check(
		games.all(func(game): return ["server_disconnected"] in game.events), "the engine's signal"
	)


func test_matches_fill_one_room_after_another_and_lists_show_them():
	var options = {max_players = 2, initial_properties = {"skill": 12}}
	var first = await entered("quick_match", [{"map": "dust"}], options)
	var second = await entered("quick_match", [{"map": "dust", "skill >=": 10}], options)
	var third = await entered("quick_match", [{"map": "dust"}], options)
	var other = await entered("quick_match", [{"map": "ice"}], {initial_properties = {"skill": 3}})
	check_equal([first.id, third.id, other.id], [1, 1, 1])
	check(second.peer.code == first.peer.code and third.peer.code != first.peer.code, "two rooms")

	var list = await new_peer({game_id = name}).list_rooms(server).completed
	check_equal([list.error, list.error_message, list.total], [OK, "", 3])
	var fullest = {
		code = first.peer.code,
		players = 2,
		max_players = 2,
		locked = false,
		star = false,
		needs_secret = false,
		properties = {"map": "dust", "skill": 12},
	}
	check_equal(list.rooms[0], fullest)
	var codes = func(page): return Array(page.rooms).map(func(room): return room.code)
	list = await first.peer.list_rooms(server, {"skill <": 5.5}).completed
	check_equal(codes.call(list), [other.peer.code])
	list = await first.peer.list_rooms(server, {}, "-skill", 2, 1).completed
	check_equal([codes.call(list), list.total], [[other.peer.code], 3])

	check_equal(third.peer.set_listed_property("map", "lava"), OK)
	third.peer.locked = true
	await until(func(): return third.signals_named("room_changed"), "the lock")
	await until(func(): return third.signals_named("property_change_finished"), "the change")
	list = await first.peer.list_rooms(server, {"map": "lava", "locked": true}).completed
	check_equal(codes.call(list), [third.peer.code])


func test_a_list_that_fails_says_why():
	var list = await new_peer().list_rooms(server, {"skill >": "high"}).completed
	check_equal([list.error, list.rooms.size()], [ERR_INVALID_PARAMETER, 0])
	check("needs a number" in list.error_message, list.error_message)
	list = await new_peer({join_timeout = 0.3}).list_rooms(server + ":9").completed
	check_equal(list.error, ERR_CANT_CONNECT)


func test_properties_keep_their_types():
	var guest = (await room_of(2))[1]
	var values = [
		"dust", "", "5", "true", "é", 5, -2.5, 3.0, INF, true, Vector2(1, 2), [1, {"a": "b"}]
	]
	values.append(PackedByteArray([255, 0]))
	for index in values.size():
		check_equal(host.peer.set_room_property("key%d" % index, values[index]), OK)
	var changes = func(): return guest.signals_named("room_property_changed")
	await until(func(): return changes.call().size() == values.size(), "all changes")
	var late = await join()
	for index in values.size():
		check_equal(changes.call()[index][1], values[index])
		check_equal(late.peer.get_room_properties()["key%d" % index], values[index])
	host.peer.set_room_property("key0", null)
	await until(func(): return changes.call()[-1] == ["key0", null], "a removal")


func test_own_properties_and_a_race_for_an_open_key():
	var games = await room_of(3)
	var guests = games.slice(1)
	guests[0].peer.set_own_property("ready", true)
	for game in games:
		var expected = [[guests[0].id, "ready", true]]
		await until(func(): return game.signals_named("peer_property_changed") == expected, "ready")
		check_equal(game.peer.get_peer_properties(guests[0].id), {"ready": true})

	var outcomes = func(game): return game.signals_named("property_change_finished")
	guests[1].peer.set_room_property("red", 0)
	await until(func(): return outcomes.call(guests[1]), "a refusal")
	check_equal(
		outcomes.call(guests[1])[0].slice(0, 2), [PackedStringArray(["red"]), ERR_UNAUTHORIZED]
	)
	host.peer.open_room_property("red")
	await until(func(): return outcomes.call(host), "the key to be open")
	for guest in guests:
		guest.peer.set_room_properties({"red": guest.id}, {"red": null})
	await until(func(): return guests.all(func(it): return outcomes.call(it).size() == 2), "both")
	for guest in guests:
		await until(func(): return guest.peer.get_room_properties().has("red"), "the winner")
		var has_won = guest.peer.get_room_properties().red == guest.id
		check_equal(outcomes.call(guest)[1][1], OK if has_won else ERR_ALREADY_EXISTS)


func test_kicking_and_the_name_of_one_who_has_gone():
	await open()
	var guests = [await join({player_name = "[b]Bo"}), await join()]
	await all_know_each_other([host] + guests)
	var names = []
	for game in [host, guests[1]]:
		game.api.peer_disconnected.connect(func(id): names.append(game.peer.get_peer_name(id)))
	check_equal(guests[1].peer.kick(guests[0].id), ERR_UNAUTHORIZED)
	check_equal(host.peer.kick(1), ERR_INVALID_PARAMETER)
	check_equal(host.peer.kick(guests[0].id), OK)
	await check_closes(guests[0], ERR_UNAUTHORIZED, "You have been removed from the room.")
	await until(func(): return names == ["[b]Bo", "[b]Bo"], "both to be told")


func test_the_clock_is_the_rooms():
	check_equal(new_peer().get_room_time(), 0.0)
	await open()
	await get_tree().create_timer(2.0).timeout
	var guest = await join()
	check(guest.peer.get_room_time() > 1.5, "a newcomer not to start at 0")
	check(absf(guest.peer.get_room_time() - host.peer.get_room_time()) < 1.0, "agreement")


func test_the_host_of_a_named_room_keeps_its_size_and_lock():
	var opener = await entered("join_room", ["den"], {max_players = 1})
	await check_closes(enter("join_room", ["den"]), ERR_BUSY, "The room is full")
	opener.peer.max_players = 2
	opener.peer.locked = true
	await check_closes(enter("join_room", ["den"]), ERR_LOCKED, "The room is locked")
	opener.peer.locked = false
	await entered("join_room", ["den"])


func test_each_refusal_has_a_code_and_a_sentence():
	var options = {secret = "open sesame", player_name = "Ada"}
	var code = (await entered("create_room", [], options)).peer.code
	var typed = code.to_lower().replace("-", " ")
	check_equal(PinholeMultiplayerPeer.normalize_code(typed), code)
	await entered("join_code", [typed], {secret = "open sesame"})
	await check_closes(enter("join_code", [code]), ERR_UNAUTHORIZED, "The secret is not")
	await check_closes(enter("join_code", [code], options), ERR_ALREADY_EXISTS, "That name is")
	await check_closes(
		enter("join_code", [code], {game_id = "2"}), ERR_INVALID_DATA, "another game"
	)
	await check_closes(enter("join_code", ["K7Q-M2X-PD9"]), ERR_DOES_NOT_EXIST, "No room has")
	var pinned = {server_keys = ["12".repeat(32)]}
	await check_closes(enter("join_code", [code], pinned), ERR_UNAUTHORIZED, "not pinned")
	server += ":9"
	var creator = enter("create_room", [], {join_timeout = 0.3})
	await check_closes(creator, ERR_CANT_CONNECT, "does not answer")
	check_equal(creator.events, [["server_disconnected"]])
	server = "no such host"
	await check_closes(enter("join_room", ["den"]), ERR_CANT_RESOLVE, "no such host")


func test_mistakes_are_refused_at_once():
	var peer = new_peer()
	check_equal(peer.join_code(server, "hello"), ERR_INVALID_PARAMETER)
	check(peer.error_message.begins_with("That is not a room's code"), peer.error_message)
	check_equal(peer.join_room(server, ""), ERR_INVALID_PARAMETER)
	check_equal(peer.create_room(" "), ERR_INVALID_PARAMETER)
	check_equal(peer.set_own_property("ready", true), ERR_UNCONFIGURED)
	check_equal(peer.get_connection_status(), MultiplayerPeer.CONNECTION_DISCONNECTED)
	var wrong = {
		player_name = "a\nb",
		server_keys = ["key"],
		simulated_loss = 5.0,
		simulated_latency = -1.0,
		join_timeout = NAN,
	}
	for option in wrong:
		check_equal(new_peer({option: wrong[option]}).create_room(server), ERR_INVALID_PARAMETER)
	check_equal([peer.create_room(server), peer.error], [OK, OK])
	check_equal(peer.create_room(server), ERR_ALREADY_IN_USE)
	check_equal(peer.set_room_property("godot.host", 1), ERR_INVALID_PARAMETER)


func test_a_handler_may_let_go_of_the_peer_or_close_it():
	await open()
	for signal_name in ["peer_connected", "joined", "closed"]:
		for method in ["free", "close"]:
			var api = add_game().api
			var peer = new_peer()
			peer.join_code(server, "K7Q-M2X-PD9" if signal_name == "closed" else host.peer.code)
			api.multiplayer_peer = peer
			var handler = func(_first = 0, _second = 0):
				if method == "close":
					api.multiplayer_peer.close()
				api.multiplayer_peer = null
			peer.connect(signal_name, handler)
			peer = weakref(peer)
			await until(func(): return peer.get_ref() == null, "the peer to be freed")
	await until(func(): return host.api.get_peers().is_empty(), "all to have left")


func test_a_peer_that_only_its_own_lambda_keeps_alive_leaves_when_the_game_drops_it():
	var guest = (await room_of(2))[1]
	var peer = host.peer
	peer.joined.connect(func(): print(peer.code))
	host.peer = null
	host.api.multiplayer_peer = null
	await check_closes(guest, ERR_CONNECTION_ERROR, "The host has left")


func test_an_early_lock_holds_and_a_size_can_be_taken_back():
	var opener = await entered("create_room", [], {locked = true, max_players = 2})
	await check_closes(enter("join_code", [opener.peer.code]), ERR_LOCKED, "The room is locked")
	opener.peer.locked = false
	opener.peer.max_players = 0
	await until(func(): return not opener.peer.locked, "the server to unlock")
	await settle()
	for count in 2:
		await entered("join_code", [opener.peer.code])
