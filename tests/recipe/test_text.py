"""Free text as word features."""

import io
import math
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from linsep.errors import InvalidData, InvalidOption
from linsep.estimator import LinsepClassifier
from linsep.export.sql import render_score_expression
from linsep.model import Scorer
from linsep.model.validation import validate_document
from linsep.recipe.words import split_words
from linsep.request.upload import Upload
from linsep.runtime.deadline import Deadline
from linsep.schemas.model import Model
from linsep.schemas.options import FitOptions
from linsep.solver import SolveContext
from linsep.training.model_selection.text_schemes import select_text_scheme
from tests.column_cases import assert_verified, fit_table, get_note_columns, load_case, predict_table, to_json_rows
from tests.generated_papers import generate_papers
from tests.tables.files import get_schema, make_parquet_upload, make_xlsx_upload, read_dataset, read_points

COMMENTS = pd.read_csv(io.BytesIO(load_case("text.csv").body))
RANDOM = np.random.default_rng(0)
MIXED = COMMENTS.assign(amount=RANDOM.lognormal(8, 1, 100).round())[["amount", "comment", "y"]]


def write_texts(keywords, filler, separator, row_count=200):
    """Return texts in which only one of `keywords`, at a random position, determines the label."""
    random = np.random.default_rng(1)
    labels = np.arange(row_count) % len(keywords)
    texts = [separator.join(random.permutation([keywords[label], *random.choice(filler, 5)])) for label in labels]
    return pd.DataFrame({"text": texts, "label": labels})


@pytest.fixture(scope="module")
def model():
    return fit_table(load_case("text.csv"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "It hasn\N{RIGHT SINGLE QUOTATION MARK}t come, 2 weeks_late?",
            ["it", "hasn't", "come", "2", "weeks", "late", "?"],
        ),
        ("Cafe\N{COMBINING ACUTE ACCENT} CRÈME", ["café", "crème"]),
        ("手机ok坏了。", ["手", "机", "ok", "坏", "了"]),
        ("हिन्दी भाषा।", ["हिन्दी", "भाषा"]),
    ],
)
def test_text_is_split_into_words(text, words):
    assert split_words(text) == words


def test_words_and_pairs_agree_with_scikit_learn():
    data = read_dataset(load_case("text.csv"))
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    expected = vectorizer.fit_transform(COMMENTS.comment).toarray()
    features = [data.features.index(f"comment={term}") for term in vectorizer.get_feature_names_out()]
    assert len(data.features) == len(features) + 1
    np.testing.assert_allclose(data.points.to_array()[:, features], expected, atol=1e-4)


@pytest.mark.parametrize("scheme", ["words", "subwords", "rates"])
def test_one_row_is_encoded_as_in_training(scheme):
    frame = MIXED.copy()
    frame.loc[:3, "comment"] = [None, "NA", "qqq", "BROKEN, broken!"]
    data = read_dataset(frame.to_csv(index=False), "text=comment")
    data = data.reencode_columns(data.columns.with_text_scheme(scheme))
    points = data.points.to_array()
    assert points[:3, -1].tolist() == [1, 1, 1]
    np.testing.assert_allclose(read_points(frame.to_csv(index=False), get_schema(data)), points)
    for row in range(10):
        np.testing.assert_allclose(read_points(to_json_rows(frame[row : row + 1]), get_schema(data))[0], points[row])


def test_every_format_gives_the_same_features():
    frame = COMMENTS.assign(comment=COMMENTS.comment.str.replace(" ", ",\n", n=2).str.replace(" ", ", ", n=1))
    arff = ["@relation r", "@attribute comment string", "@attribute y {0,1}", "@data"]
    arff += [f"{comment!r},{label}" for comment, label in frame.to_numpy()]
    expected = read_dataset(load_case("text.csv"))
    for body in (
        frame.to_csv(index=False),
        frame.to_csv(index=False, sep="\t"),
        to_json_rows(frame),
        make_parquet_upload(frame.to_dict("list")),
        make_xlsx_upload(list(frame), *frame.to_numpy().tolist()),
        Upload("\n".join(arff).encode(), filename="comments.arff"),
    ):
        data = read_dataset(body, "label=y")
        assert data.features == expected.features
        np.testing.assert_allclose(data.points.to_array(), expected.points.to_array())


def test_effects_and_reasons_name_the_deciding_word(model):
    assert model.cross_validation.auc > 0.99
    assert set(list(model.effects[0].words)[:2]) == {"broken", "refund"}
    answer = predict_table(model, {"points": [{"comment": "My parcel came late, so REFUND it."}]}, explain=1)
    [[reason]] = answer["reasons"]
    assert (answer["labels"], reason["column"], next(iter(reason["words"]))) == ([1], "comment", "refund")
    assert_verified(model, load_case("text.csv"))


def test_the_words_of_a_reason_sum_to_the_score():
    model = fit_table(write_texts(["broken", "thanks"], ["parcel", "today", "order", "box"], ""), "text=text")
    assert model.recipe.texts["text"].scheme == "subwords"
    encoder = Scorer.from_document(model).input_schema.recipe.texts["text"]
    weights = np.array(model.hyperplane.a)
    assert sum(encoder.sum_word_contributions(np.arange(len(weights)), weights).values()) == pytest.approx(
        weights.sum()
    )


@pytest.mark.parametrize("query", ["method=auto", "method=robust&cv=3", "method=logistic"])
@pytest.mark.parametrize(
    ("keywords", "filler", "separator"),
    [
        (["cassé", "reçu", "égaré"], ["colis", "été", "très", "déjà", "commande", "à", "là"], " "),
        (["故障", "满意"], ["包裹", "今天", "订单", "我的", "非常", "商店"], ""),
        (["broken", "thanks"], ["parcel", "today", "order", "week", "shop", "item"], ""),
    ],
)
def test_accents_and_text_without_spaces_are_learned(keywords, filler, separator, query):
    frame = write_texts(keywords, filler, separator)
    model = fit_table(frame[:160], query)
    assert np.mean(predict_table(model, frame[160:])["labels"] == frame.label[160:]) > 0.85


def test_auto_chooses_rates_for_authorship_and_subwords_for_inflections():
    def select_scheme(frame):
        data = read_dataset(frame.to_csv(index=False))
        selected = select_text_scheme(data, FitOptions(method="auto"), SolveContext(Deadline(math.inf)))
        return data.recipe.texts["text"].scheme, selected.recipe.texts["text"].scheme

    papers = pd.concat([generate_papers(seed, word_count=400) for seed in (0, 1)])
    assert select_scheme(papers[papers.label.isin(["Hamilton", "Madison"])]) == ("words", "rates")
    inflected = write_texts(["broken", "thanks"], ["parcel", "today", "order", "week"], " ")
    inflected["text"] = [re.sub("(broken|thanks)", rf"\1x{row}", text) for row, text in enumerate(inflected.text)]
    assert select_scheme(inflected) == ("words", "subwords")


def test_a_word_of_one_row_is_left_out_and_each_fold_has_its_own_words():
    frame = COMMENTS.copy()
    frame.loc[:2, "comment"] += [" Rumpelstiltskin", " twice", " twice"]
    data = read_dataset(pd.concat([frame, frame[:1]]).to_csv(index=False))
    assert "comment=twice" in data.features
    assert not any("rumpel" in feature for feature in data.features)
    training, _ = data.split_fold(np.arange(101) == 1)
    assert "comment=twice" not in training.features


def test_text_is_skipped_beside_other_columns_unless_it_is_asked_for():
    text = MIXED.to_csv(index=False)
    assert get_note_columns(fit_table(text, ""))["columns-skipped"] == ["comment"]
    for query in ("text=comment", "text=auto", "method=auto", "features=amount,comment"):
        assert list(read_dataset(text, query).recipe.texts) == ["comment"]
    assert read_dataset(text, "method=auto&text=none").features == ["amount"]
    assert read_dataset(text.replace("comment", "full_name"), "method=auto").features == ["amount"]


def test_short_phrases_are_text_only_if_nothing_else_is_left():
    titles = [f"{color} {vehicle}" for color in ("red", "blue", "green", "grey") for vehicle in ("car", "bus", "van")]
    frame = pd.DataFrame({"id": range(12), "title": titles, "x": 0.5, "label": [0, 1] * 6})
    assert read_dataset(frame.to_csv(index=False), "method=auto").features == ["x"]
    assert "title=bus" in read_dataset(frame.to_csv(index=False), "ignore=x").features


def test_text_works_beside_a_curve():
    frame = MIXED.assign(y=np.maximum(MIXED.y, MIXED.amount > MIXED.amount.quantile(0.7)))
    model = fit_table(frame, "method=logistic&text=comment&curves=amount&ridge=0.01")
    assert model.hyperplane is None
    assert sum(predict_table(model, frame)["labels"] != frame.y) == model.training.errors
    assert_verified(model, frame)
    document = model.model_dump()
    next(effect for effect in document["effects"] if effect.get("words"))["words"]["absent"] = 1.0
    with pytest.raises(InvalidData, match="not in the column's vocabulary"):
        validate_document(Model.model_validate(document))


def test_sql_export_refuses_text(model):
    with pytest.raises(InvalidOption, match="cannot split the free text in 'comment'"):
        render_score_expression(Scorer.from_document(model))


def test_the_estimator_takes_text():
    classifier = LinsepClassifier(text=["comment"]).fit(MIXED.drop(columns="y"), MIXED.y)
    assert classifier.predict(pd.DataFrame({"amount": [3000.0], "comment": ["refund box"]})).tolist() == [1]
