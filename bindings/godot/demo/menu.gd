## The first screen: host, join by a code, or quick play.
extends CenterContainer

signal hosting
signal matching
signal joining(code: String)

const NAMES: Array[String] = ["Otter", "Heron", "Lynx", "Gecko", "Finch", "Marten", "Newt", "Ibex"]
const WARNING := Color(1.0, 0.55, 0.5)

@onready var player_name: LineEdit = %PlayerName
@onready var server: LineEdit = %Server
@onready var _code: LineEdit = %Code
@onready var _status: Label = %Status
@onready var _host: Button = %Host
@onready var _quick_play: Button = %QuickPlay
@onready var _join: Button = %Join


func _ready() -> void:
	player_name.text = "%s %d" % [NAMES.pick_random(), randi_range(10, 99)]
	_host.pressed.connect(hosting.emit)
	_quick_play.pressed.connect(matching.emit)
	_join.pressed.connect(_submit_code)
	_code.text_submitted.connect(_submit_code.unbind(1))
	show_choices("")


func show_choices(problem: String) -> void:
	_status.text = problem
	_status.add_theme_color_override("font_color", WARNING)
	_set_waiting(false)
	show()
	_host.grab_focus()


func show_waiting() -> void:
	_status.text = "Connecting..."
	_status.remove_theme_color_override("font_color")
	_set_waiting(true)


func _set_waiting(is_waiting: bool) -> void:
	for button: Button in [_host, _quick_play, _join]:
		button.disabled = is_waiting


func _submit_code() -> void:
	if not _join.disabled:
		joining.emit(_code.text)
