OFFSET = 1


def source(inputs, params):
    return {"x": params["x"], "label": "é", "more": [None, True, {"half": 0.5}]}


def scale(inputs, params):
    return inputs["source"]["x"] * params["by"] + OFFSET
