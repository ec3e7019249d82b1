"""ReadMe's examples of every parameter style arrive as the table of styles in OpenAPI 3.0.4 and 3.1.1 has them."""

import json

import pytest

from tests.descriptions import published

pytestmark = pytest.mark.proof

VALUES = {"primitive": "blue", "array": ["blue", "black"], "object": {"R": "100", "G": "200"}}
SIMPLE, SIMPLE_EXPLODED = "blue/blue,black/R,100,G,200", "blue/blue,black/R=100,G=200"
FORM = "primitive=blue&array=blue,black&object=R,100,G,200"
FORM_EXPLODED = "primitive=blue&array=blue&array=black&R=100&G=200"
SPELLED = {
    "cookies_standard": FORM_EXPLODED.replace("&", "; "),
    "cookies_form_nonExploded": FORM.replace("&", "; "),
    "cookies_form_exploded": FORM_EXPLODED.replace("&", "; "),
    "headers_standard": SIMPLE,
    "headers_simple_nonExploded": SIMPLE,
    "headers_simple_exploded": SIMPLE_EXPLODED,
    "paths_standard": SIMPLE,
    "paths_simple_nonExploded": SIMPLE,
    "paths_simple_exploded": SIMPLE_EXPLODED,
    "paths_matrix_nonExploded": ";primitive=blue/;array=blue,black/;object=R,100,G,200",
    "paths_matrix_exploded": ";primitive=blue/;array=blue;array=black/;R=100;G=200",
    "paths_label_nonExploded": ".blue/.blue,black/.R,100,G,200",
    "paths_label_exploded": ".blue/.blue.black/.R=100.G=200",
    "query_standard": FORM_EXPLODED,
    "query_form_nonExploded": FORM,
    "query_form_exploded": FORM_EXPLODED,
    "query_spaceDelimited_nonExploded": "array=blue%20black&object=R%20100%20G%20200",
    "query_pipeDelimited_nonExploded": "array=blue%7Cblack&object=R%7C100%7CG%7C200",
    "query_deepObject_nonExploded": "object%5BR%5D=100&object%5BG%5D=200",
    # The parts of a multipart form, in which nothing is percent-encoded.
    "formData_standard": 'primitive=blue&array=blue&array=black&object={"R":"100","G":"200"}',
    "formData_form_nonExploded": FORM,
    "form_data_form_exploded": FORM_EXPLODED,
    "formData_spaceDelimited_nonExploded": "array=blue black&object=R 100 G 200",
    "form_data_pipeDelimited_nonExploded": "array=blue|black&object=R|100|G|200",
    "form_data_deepObject_exploded": "primitive=blue&array[0]=blue&array[1]=black&object[R]=100&object[G]=200",
}


def spelled(id, got):
    match id.partition("_")[0]:
        case "cookies":
            return got.headers["cookie"]
        case "headers":
            return "/".join(got.headers[name] for name in VALUES)
        case "paths":
            return "/".join(got.path.split("/")[-3:])
        case "query":
            return got.path.partition("?")[2]
    return "&".join(f"{name}={content.decode()}" for name, _, content in got.parts())


@pytest.mark.parametrize("file", ["3.0/json/parameters-style.json", "3.1/yaml/parameters-style.yaml"])
def test_every_style_arrives_as_the_specification_spells_it(yard, deploy, server, file):
    api = {"name": "styles", "spec": file, "url": server.url, "prefix": "", "action_risk": "none"}
    text = (published("@readme/oas-examples") / file).read_bytes()
    deploy({file: text, "config/skills.yaml": json.dumps({"apis": [api]})})

    arrived = {}
    for skill in (each for each in yard.release.skills if each.kind == "api"):
        inputs = skill.input_schema["properties"]
        given = {name: VALUES[name] for name in inputs.get("body", skill.input_schema)["properties"]}
        assert yard.call(skill.name, {"body": given} if "body" in inputs else given)["status"] == "succeeded"
        arrived[skill.name] = spelled(skill.name, server.received[-1])

    assert arrived == SPELLED
