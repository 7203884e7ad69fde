"""A program that follows a release's manual keeps working: every name that the manual shows is still there."""

import inspect
import pkgutil

import pytest
import typer

import qa.cli
import tuner.cli
from qa.config.presets import PRESETS
from qa.config.resolve import resolve
from tuner.spec.options import Options
from tuner.spec.search_file import bundled

CALLS = {  # the arguments that are passed in order, and after the star those that may be passed by name
    "tuner:run_search": "space * profile data vectors output trials settings address tracking_uri resume",
    "tuner:resume_search": "folder * trials settings retry_failed address tracking_uri",
    "tuner:confirm_search": "folder * seeds include settings retry_failed address tracking_uri",
    "tuner:load_results": "folder",
    "qa:load_model": "folder * allow_import",
    "qa:Model.ask": "self context question",
    "qa:Model.ask_all": "self pairs",
    "qa:Model.candidates": "self context question * top_k",
    "qa:Model.candidates_for_all": "self pairs * top_k",
    "qa:Model.predict": "self file * columns",
    "qa:Model.predict_rows": "self file * top_k columns progress",
    "qa:Model.evaluate": "self file * split language columns listing progress",
    "qa:Model.calibrate": "self file * output split language columns progress",
    "qa:SpanLogits": "start end * answerable",
    "qa:WordVectors": "inputs",
}
ATTRIBUTES = {
    "tuner": "SearchError",
    "tuner:SearchResult": "folder winner best verdict confirmed",
    "qa": "UserError",
    "qa:Model": "calibrated",
    "qa:Reply": "text best_span margin start end confidence passage",
    "qa:Batch": "words context question",
    "qa:Inputs": "vocabulary_size vector_width",
}
COMMANDS = {  # a command with what it needs, and its other flags
    "qa prepare": "--data --vectors --set",
    "qa convert FILE --output FILE": "--split --set",
    "qa train PRESET --output DIR": "--data --vectors --threads --set",
    "qa evaluate MODEL FILE": "--json --listing --split --language --allow-import --set",
    "qa predict MODEL": "--context --question",
    "qa predict MODEL FILE": "--output --rows --top-k --allow-import --set",
    "qa score FILE PREDICTIONS": "--split --language --set",
    "qa calibrate MODEL FILE": "--output --split --language --allow-import --set",
    "qa export MODEL --output DIR": "--int8 --check --allow-import --set",
    "qa bench PRESET": "--data --vectors --threads --json --set",
    "qa bench MODEL FILE": "--threads --json --allow-import",
    "tuner search SPACE": "--profile --data --vectors --output --trials --set --address --tracking-uri",
    "tuner search SPACE --output DIR": "--dry-run --resume",
    "tuner resume DIR": "--trials --set --retry-failed --address --tracking-uri",
    "tuner confirm DIR": "--seeds --include --set --retry-failed --address --tracking-uri",
    "tuner report DIR": "",
    "tuner status DIR": "--json",
    "tuner compare DIR DIR": "--output",
    "tuner clean DIR": "--dry-run",
    "tuner ui DIR": "--port --tracking-uri",
    "tuner doctor": "--address --output --tracking-uri --json",
    "tuner list": "",
}
NAMES = {
    "presets": """bidaf bidaf_char bidaf_char_fusion qanet_small qanet_medium qanet_original qanet_layer_dropout
        le_simple le_residual le_qanet_output le_stacked le_multi_head le_full qanet_fast bidaf_fast qanet_cropped
        qanet_steady bidaf_cropped bidaf_long bidaf_swapped fine_tune transformer""",
    "studies": """bidaf_variants heads_by_blocks layer_dropout le_ladder own_data paper_comparison qanet_size_tradeoff
        sublayer_ablation weight_sharing""",
    "search": """gpus_per_trial cpus_per_trial memory_per_trial_gb max_concurrent autoscale checkpoint_seconds
        keep_checkpoints hang_seconds storage_retry_seconds simulate_gpus plan objective cost limits margin trials
        seeds rungs eta random_trials dev_sample held_out eval_every time_alone audit race finishers time_budget""",
    "training": """budget epochs batch_size accumulation lanes average_decay precision compile max_context max_answer
        crop name_swaps windows empty_windows seed train start_from""",
    "model": """name width dropout word_dropout character_dropout characters train_characters match overlap word_shape
        answerability question_words question_gate conditioned_end interaction share_encoder fusion layers heads blocks
        layer_dropout convolutions embedding_convolutions kernel_size separable position convolution attention
        feed_forward position_scale repeat_position residuals layer_norm final_norm passes share_blocks share_passes
        output checkpoint revision frozen_layers""",
    "optimizer": "name lr beta1 beta2 eps weight_decay clip warmup schedule",
    "corpus": "language extra_words dev_share split_seed folds",
    "corpus.columns": "context question answer answer_start is_impossible id title",
}


@pytest.mark.parametrize("name", CALLS)
def test_a_function_takes_the_arguments_that_are_shown_and_needs_no_others(name):
    signature, (needed, _, optional) = inspect.signature(pkgutil.resolve_name(name)), CALLS[name].partition("*")
    assert [*signature.bind(*needed.split()).arguments] == needed.split()
    assert set(optional.split()) <= signature.parameters.keys()


@pytest.mark.parametrize("name", ATTRIBUTES)
def test_an_object_has_the_attributes_that_are_shown(name):
    found = pkgutil.resolve_name(name)
    assert set(ATTRIBUTES[name].split()) <= {*dir(found), *inspect.get_annotations(found)}


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_takes_the_arguments_and_flags_that_are_shown(line):
    program, name, *arguments = line.split()
    command = typer.main.get_command({"qa": qa.cli.app, "tuner": tuner.cli.app}[program]).commands[name]
    command.make_context(name, arguments)  # parses them, and raises if any is missing or left over
    assert set(COMMANDS[line].split()) <= {flag for each in command.params for flag in each.opts}


def test_presets_studies_and_settings_keep_their_names():
    found = {"presets": set(PRESETS), "studies": set(bundled()), "search": set(Options.model_fields)}
    for preset in PRESETS:
        for setting in resolve({"preset": preset}).settings():
            group, _, name = setting.rpartition(".")
            found.setdefault(group or "training", set()).add(name)
    assert [(kind, name) for kind, names in NAMES.items() for name in names.split() if name not in found[kind]] == []
