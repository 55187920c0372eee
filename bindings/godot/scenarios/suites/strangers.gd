## Members of the room who are no peers.
extends "res://suite.gd"


func test_a_member_who_never_says_hello_loses_its_seat():
	await open({max_players = 2})
	var unpolled = new_peer()
	unpolled.join_code(server, host.peer.code)
	await get_tree().create_timer(15.0).timeout
	var has_failed = func(game): return game.events == [["connection_failed"]]
	await until(has_failed.bind(start_joining(add_game())), "the room to be full")
	await until(func(): return host.peer.get_drops().has("no_hello"), "the host to give up")
	await get_tree().create_timer(11.0).timeout
	await join()


func test_a_member_who_is_no_godot_game_is_never_a_peer():
	var games = await room_of(2)
	var script = 'yes "not a record" | head -n 200 | "$PINHOLE" join "$@" >/dev/null 2>&1'
	for flags in [[], ["--reliable"]]:
		var arguments = ["-c", script, "sh", server, "--code", host.peer.code] + flags
		var process = OS.create_process("sh", arguments)
		await until(func(): return not OS.is_process_running(process), "the stranger to leave")
	await settle()
	check(host.peer.get_drops().has_all(["not_a_peer", "malformed_packet"]), "counted drops")
	check_equal(games[0].events + games[1].events, [])
	games[1].reliable.rpc("still here")
	await until(func(): return host.values() == ["still here"], "a call")
