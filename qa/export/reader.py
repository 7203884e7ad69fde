"""An exported reader. Install what `requirements.txt` lists, and then:

    from reader import Reader

    reply = Reader("THIS_FOLDER").ask("The ship Vel carried rope.", "What did Vel carry?")
    print(reply.text, reply.start, reply.end, reply.confidence)

`ask` also takes a list of passages. `candidates` gives the best few replies, and `ask_all` answers many questions.
"""

import importlib
import importlib.util
import sys
import zlib
from pathlib import Path

# The code beside this file is imported under a name of its own, so that several exports can share a program.
_INIT = Path(__file__).resolve().with_name("runtime") / "__init__.py"
_NAME = f"qa_runtime_{zlib.crc32(bytes(_INIT)):08x}"
if _NAME not in sys.modules and (_spec := importlib.util.spec_from_file_location(_NAME, _INIT)):
    sys.modules[_NAME] = importlib.util.module_from_spec(_spec)

Reader = importlib.import_module(f"{_NAME}.exported").Reader
Reply = importlib.import_module(f"{_NAME}.answering").Reply
UserError = importlib.import_module(f"{_NAME}.errors").UserError
