## A server with a password, and invitations.
extends "res://suite.gd"

const PASSWORD = "correct horse"


func invited(invitation, password):
	var game = add_game()
	game.peer = new_peer({password = password})
	check_equal(game.peer.join_invitation(invitation), OK)
	game.api.multiplayer_peer = game.peer
	await until(func(): return game.signals, "an answer")
	return game


func test_a_guest_needs_only_the_invitation_and_the_password():
	await open({password = PASSWORD, game_id = "tanks/1.2"})
	var invitation = host.peer.invitation
	for password in ["", "wrong"]:
		var refused = await invited(invitation, password)
		check_equal(refused.peer.error, ERR_UNAUTHORIZED)
		check("password" in refused.peer.error_message, refused.peer.error_message)

	var guest = await invited("<%s>" % invitation, PASSWORD)
	var by_code = add_game()
	by_code.peer = new_peer({password = PASSWORD})
	check_equal(by_code.peer.join_code("", invitation), OK)
	by_code.api.multiplayer_peer = by_code.peer
	await all_know_each_other([host, guest, by_code])
	check_equal(guest.peer.invitation, invitation)

	var cut = new_peer()
	check_equal(cut.join_invitation(invitation.left(40)), ERR_INVALID_PARAMETER)
	check("cut short" in cut.error_message, cut.error_message)
