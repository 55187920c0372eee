## The room's code, the scores, and how this player reaches each of the others.
extends PanelContainer

signal leaving

const Arena = preload("res://arena.gd")
const Player = preload("res://player.gd")
const ROW_HEIGHT := 50
const MUTED := Color(0.62, 0.67, 0.8)

var arena: Arena

@onready var _code: Label = %Code
@onready var _status: Label = %Status
@onready var _players: Control = %Players
@onready var _copy: Button = %Copy
@onready var _leave: Button = %Leave


func _ready() -> void:
	_copy.pressed.connect(func() -> void: DisplayServer.clipboard_set(_code.text))
	_leave.pressed.connect(leaving.emit)
	_players.draw.connect(_draw_players)


func _process(_delta: float) -> void:
	if not visible:
		return
	_code.text = arena.peer.code
	var is_lost := arena.peer.get_relay_transport().is_empty()
	_status.text = "Reconnecting to the server..." if is_lost else "Friends join with this code."
	_players.queue_redraw()


## What the row of a player says about the path to it.
func describe(id: int) -> String:
	var path := arena.peer.get_path_info(id)
	if path.is_empty():
		return "you" if id == multiplayer.get_unique_id() else "joining"
	if path.silent:
		return "not answering"
	return "%s, %d ms" % ["direct" if path.direct else "relayed", ceili(path.round_trip * 1000.0)]


func _draw_players() -> void:
	var players := arena.players()
	players.sort_custom(_ranks_before)
	var font := get_theme_default_font()
	var width := _players.size.x
	for row: int in players.size():
		var player := players[row]
		var at := Vector2(26, 32 + row * ROW_HEIGHT)
		var path := describe(player.id)
		var colours := {"direct": Arena.DIRECT, "relayed": Arena.RELAYED}
		var colour: Color = colours.get(path.get_slice(",", 0), MUTED)
		var title := player.player_name + (" (host)" if player.id == 1 else "")
		_players.draw_circle(at + Vector2(-18, 2), 8, player.colour(), true, -1, true)
		_players.draw_string(font, at, title, HORIZONTAL_ALIGNMENT_LEFT, width - 70, 17)
		_players.draw_string(
			font, at, str(player.score), HORIZONTAL_ALIGNMENT_RIGHT, width - 26, 20
		)
		at.y += 18
		_players.draw_string(font, at, path, HORIZONTAL_ALIGNMENT_LEFT, -1, 14, colour)


func _ranks_before(one: Player, other: Player) -> bool:
	return [-one.score, one.colour_index] < [-other.score, other.colour_index]
