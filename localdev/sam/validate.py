"""Checks a template with the translator that CloudFormation runs on SAM templates."""

import sys
from pathlib import Path

from samtranslator.model.exceptions import InvalidDocumentException
from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator
from samtranslator.yaml_helper import yaml_parse

path = Path(sys.argv[1])
template = yaml_parse(path.read_text())

# The translator takes only code that `sam package` has uploaded.
for resource in template["Resources"].values():
    if "CodeUri" in resource["Properties"]:
        resource["Properties"]["CodeUri"] = "s3://bucket/key"

try:
    translated = Translator(None, Parser()).translate(template, parameter_values={})
except InvalidDocumentException as error:
    sys.exit("\n".join(f"{path}: {cause.message}" for cause in error.causes))
print(f"{path}: valid, and translates to {len(translated['Resources'])} resources")
