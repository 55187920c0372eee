## Makes each of GDScript's warnings an error in this project, with those about unknown types.
extends SceneTree

const OFF_BY_DEFAULT = ["untyped_declaration", "unsafe_property_access", "unsafe_method_access"]


func _initialize():
	var overrides = ConfigFile.new()
	for setting in ProjectSettings.get_property_list():
		if setting.name.begins_with("debug/gdscript/warnings/") and setting.type == TYPE_INT:
			if ProjectSettings.get(setting.name) > 0 or setting.name.get_file() in OFF_BY_DEFAULT:
				overrides.set_value("debug", setting.name.trim_prefix("debug/"), 2)
	overrides.save("res://override.cfg")
	quit()
