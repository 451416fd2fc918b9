"""Runs the notebook in argv[1], with argv[2] after its parameters, and prints each cell's output as JSON, by id."""

import json
import sys

import nbformat
from nbclient import NotebookClient

notebook = nbformat.read(sys.argv[1], as_version=4)
nbformat.validate(notebook)
parameters = next(i for i, cell in enumerate(notebook.cells) if "parameters" in cell.metadata.get("tags", []))
notebook.cells.insert(parameters + 1, nbformat.v4.new_code_cell(sys.argv[2]))
NotebookClient(notebook, startup_timeout=300).execute()
printed = {
    cell.id: "".join(output.text for output in cell.outputs if output.get("name") == "stdout")
    for cell in notebook.cells
    if cell.cell_type == "code"
}
print(json.dumps(printed))
