"""An agent's questions, which come as a form: a JSON Schema with a property for each."""

from collections.abc import Sequence

from sage_core.runtime import Json, Question


def questions(message: str, fields: Json) -> list[Question]:
    asked: list[Question] = []
    for name, field in fields.items():
        label = field.get("description") or field.get("title")
        text = f"{message} {label or name}" if label or len(fields) > 1 else message
        asked.append({"text": text, "options": list(_choices(field))})
        if field.get("type") == "array":
            asked[-1]["multiple"] = True
    return asked


def filled(fields: Json, answers: Sequence[str]) -> Json:
    pairs = zip(fields.items(), answers, strict=True)
    return {name: _value(field, answer) for (name, field), answer in pairs}


def _choices(field: Json) -> Json:
    """Each value that a field suggests, by its label."""
    if field.get("type") == "boolean":
        return {"yes": True, "no": False}
    field = field.get("items") or field
    titled = field.get("oneOf") or field.get("anyOf") or ()
    return {each["title"]: each["const"] for each in titled} | {
        each: each for each in field.get("enum") or ()
    }


def _value(field: Json, answer: str) -> object:
    """An answer in the field's type. Any other is passed on as it was given."""
    choices = _choices(field)
    try:
        match field.get("type"):
            case "array":
                return [choices.get(each.strip(), each.strip()) for each in answer.split(",")]
            case "integer":
                return int(answer)
            case "number":
                return float(answer)
    except ValueError:
        return answer
    return choices.get(answer, answer)
