from rockwheel.formats.cmake.script import Command, parse_commands


def test_cmake_commands():
    code = '#[[ no(a)\n]] IF(a AND (b)) # no(b)\nfile(COPY "x \\"y\\" #z" [=[r\\.]]aw]=] "")'
    assert parse_commands(code) == [
        Command("if", ("a", "AND", "b")),
        Command("file", ("COPY", 'x "y" #z', "r\\.]]aw", "")),
    ]
