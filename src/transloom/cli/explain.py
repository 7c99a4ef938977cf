"""`transloom explain`"""

from argparse import Namespace

from transloom.explain.trace import Trace

from .outputs import output_to, refuse_localisation_file


def run(arguments: Namespace) -> None:
    refuse_localisation_file(arguments.output)
    trace = Trace.from_pretrained(arguments.model, arguments.text, target=arguments.target, lang=arguments.lang)
    with output_to(arguments.output) as output:
        output.write(trace.html())
    if arguments.output != "-":
        print(arguments.output)
