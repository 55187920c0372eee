## Runs the tests of one suite: `godot --headless --script run.gd -- SUITE NETWORK SERVER [TEST]`.
##
## It prints "passed" and a test's name after each. A test has failed if the engine prints any error.
extends SceneTree


func _initialize():
	await process_frame
	var arguments = OS.get_cmdline_user_args()
	var suite = load("res://suites/%s.gd" % arguments[0])
	for method in suite.get_script_method_list():
		if not method.name.begins_with(arguments[3] if arguments.size() > 3 else "test_"):
			continue
		var test = suite.new()
		test.name = method.name
		test.network = arguments[1]
		test.server = arguments[2]
		root.add_child(test)
		await test.call(method.name)
		print("passed " if test.is_passing else "FAILED ", method.name)
		test.queue_free()
		await process_frame
	quit()
