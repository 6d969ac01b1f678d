"""Small templates, one for each way that Transformers' Jinja differs from the stock one."""

from pathlib import Path

from transformers.utils.chat_template_utils import render_jinja_template

from prompting import fixed_date, turn
from storage import write_json

MESSAGES = [turn("user", ' Is "1 < 2" & isn\'t 水 🦦?\n'), turn("assistant", "a,b,c")]

TEMPLATES = [
    "{{ messages | tojson }}",
    "{{ {'b': [1, 2.5, none], 'a': {}, 'c': [], 'd': true} | tojson(indent=2) }}",
    "{{ {'b': 1, 'a': [2, 3]} | tojson(sort_keys=true, separators=(',', ':')) }}",
    "{{ messages[0].content | tojson(ensure_ascii=true) }}",
    "{{ strftime_now('%A %d %B %Y, %H:%M') }}",
    "a\n  {% generation %}\nb\n  {% endgeneration %}\nc {%- generation -%} d {%endgeneration%}\n",
    "{% set x = 1 %}{% generation %}{% set x = 2 %}{{ x }}{% endgeneration %}{{ x }}",
    "one\r\n{% if true %}\r\ntwo\r\n{% endif %}\r\n",
    "{{ messages[0].content.strip().upper() }} {{ messages[1].content.split(',')[-1] }}",
    "{% for key, value in messages[1].items() %}{{ key }}={{ value }};{% endfor %}",
    "{% for m in messages %}{% if loop.first %}{% continue %}{% endif %}{{ m.role }}{% endfor %}",
    "{{ tools is iterable }} {{ messages is iterable }} {{ 'a' is iterable }} {{ 1 is iterable }}",
    "{{ tools is none }} {{ documents }} {{ add_generation_prompt }} [{{ sep_token }}]",
]


def write(path: Path) -> None:
    cases = [{"template": template, "text": _render(template)} for template in TEMPLATES]
    write_json(path, {"messages": MESSAGES, "cases": cases})


@fixed_date()
def _render(template: str) -> str:
    texts, _ = render_jinja_template([MESSAGES], chat_template=template, add_generation_prompt=True)
    return str(texts[0])
