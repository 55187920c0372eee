## Connects to a room, and switches between the menu and the game.
extends Node

const Arena = preload("res://arena.gd")
const Menu = preload("res://menu.gd")
const Overlay = preload("res://overlay.gd")

var peer := PinholeMultiplayerPeer.new()

@onready var arena: Arena = $Arena
@onready var menu: Menu = $Menu
@onready var overlay: Overlay = $Overlay


func _ready() -> void:
	peer.game_id = "gem-hunt/1"
	peer.max_players = Arena.MAX_PLAYERS
	peer.room_timeout = 15.0
	peer.joined.connect(_on_joined)
	peer.closed.connect(func(_error: int, message: String) -> void: _show_menu(message))
	arena.peer = peer
	overlay.arena = arena

	menu.hosting.connect(_start.bind(peer.create_room))
	menu.matching.connect(_start.bind(peer.quick_match))
	menu.joining.connect(func(code: String) -> void: _start(peer.join_code.bind(code)))
	overlay.leaving.connect(_show_menu.bind(""))


func _start(enter: Callable) -> void:
	peer.player_name = menu.player_name.text
	if enter.call(menu.server.text) != OK:
		menu.show_choices(peer.error_message)
		return
	multiplayer.multiplayer_peer = peer
	menu.show_waiting()


func _on_joined() -> void:
	menu.hide()
	overlay.show()
	arena.begin()


func _show_menu(message: String) -> void:
	peer.close()
	multiplayer.multiplayer_peer = OfflineMultiplayerPeer.new()
	arena.end()
	overlay.hide()
	menu.show_choices(message)
