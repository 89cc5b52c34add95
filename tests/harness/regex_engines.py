"""Runs exported patterns in the regular expression engines that consume them.

Each function returns, for each of `patterns`, the `texts` that it matches. It fails if a pattern does not compile.
"""

import json
import re
import warnings

from pydantic_core import SchemaValidator, core_schema

from tests.harness import generators

_GO_PROGRAM = """package main
import ("encoding/hex"; "fmt"; "os"; "regexp"; "strings")
func read(name string) (texts []string) {
    content, _ := os.ReadFile(name)
    for _, line := range strings.Fields(string(content)) {
        text, _ := hex.DecodeString(line[1:])
        texts = append(texts, string(text))
    }
    return
}
func main() {
    texts := read("texts")
    for _, pattern := range read("patterns") {
        compiled := regexp.MustCompile(pattern)
        for _, text := range texts { fmt.Print(compiled.MatchString(text), " ") }
    }
}
"""
_JAVASCRIPT_PROGRAM = """
const lines = (name) => require("fs").readFileSync(name, "ascii").split("\\n");
const read = (name) => lines(name).map((line) => Buffer.from(line.slice(1), "hex").toString());
const texts = read("texts");
for (const compiled of read("patterns").map((pattern) => RegExp(pattern, "u"))) {
  console.log(texts.map((text) => compiled.test(text)).join(" "));
}
"""
_JAVA_PROGRAM = """
List<String> read(String name) throws IOException {
    return Files.readAllLines(Path.of(name)).stream()
        .map(line -> new String(HexFormat.of().parseHex(line.substring(1)), StandardCharsets.UTF_8)).toList();
}
void main() throws IOException {
    var texts = read("texts");
    for (var pattern : read("patterns")) {
        var compiled = Pattern.compile(pattern);
        IO.println(String.join(" ", texts.stream().map(text -> "" + compiled.matcher(text).find()).toList()));
    }
}
"""


def match_with_python(patterns, texts, _directory=None):
    with warnings.catch_warnings(action="error"):
        return [list(filter(re.compile(pattern).search, texts)) for pattern in patterns]


def match_with_rust(patterns, texts, _directory=None):
    """Match with Rust's regex crate, which pydantic-core uses for string patterns."""
    schemas = (core_schema.str_schema(pattern=pattern, regex_engine="rust-regex") for pattern in patterns)
    return [list(filter(SchemaValidator(schema).isinstance_python, texts)) for schema in schemas]


def match_with_go(patterns, texts, directory):
    (directory / "main.go").write_text(_GO_PROGRAM)
    return _run_matcher("go run main.go", generators.install_go(), patterns, texts, directory)


def match_with_javascript(patterns, texts, directory):
    (directory / "main.js").write_text(_JAVASCRIPT_PROGRAM)
    return _run_matcher("node main.js", generators.install_node(), patterns, texts, directory)


def match_with_java(patterns, texts, directory):
    (directory / "Main.java").write_text(_JAVA_PROGRAM)
    return _run_matcher("java Main.java", generators.install_java(), patterns, texts, directory)


def _run_matcher(command, bin_directory, patterns, texts, directory):
    for name, strings in (("patterns", patterns), ("texts", texts)):
        (directory / name).write_text("\n".join(f"x{string.encode().hex()}" for string in strings))
    generators.run_shell(f"{command} > matches", directory, bin_directory)
    matches = map(json.loads, (directory / "matches").read_text().split())
    return [[text for text in texts if next(matches)] for _ in patterns]
