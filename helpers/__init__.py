"""Translation with attention. These names are the public interface; the rest may change."""

from helpers.alignment import translate_sentence
from helpers.config import Config
from helpers.corpus import Corpus, Pair, load_multi30k
from helpers.errors import UserError
from helpers.experiments import extend, run
from helpers.heatmaps import plot_attention, plot_layers
from helpers.importing import load_corpus
from helpers.recipes import build_model
from helpers.records import Run, load
from helpers.rnnsearch import Attention, Decoder, Encoder, Seq2Seq
from helpers.systems import BEST, PAPER, RNNSEARCH, SPANISH, TRANSFORMER
from helpers.tatoeba import load_tatoeba
from helpers.text import Vocabulary
from helpers.translator import Translator

__all__ = [
    "BEST",
    "PAPER",
    "RNNSEARCH",
    "SPANISH",
    "TRANSFORMER",
    "Attention",
    "Config",
    "Corpus",
    "Decoder",
    "Encoder",
    "Pair",
    "Run",
    "Seq2Seq",
    "Translator",
    "UserError",
    "Vocabulary",
    "build_model",
    "extend",
    "load",
    "load_corpus",
    "load_multi30k",
    "load_tatoeba",
    "plot_attention",
    "plot_layers",
    "run",
    "translate_sentence",
]
