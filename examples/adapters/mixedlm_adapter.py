"""An adapter in Python, for one random intercept. In this directory: py:mixedlm_adapter:fit"""

import re

import pandas as pd
import statsmodels.api as sm


def fit(request):
    model = re.fullmatch(r"(\w+) ~ ((?:\w+ \+ )*)\(1 \| (\w+)\)", request["formula"])
    if not model or "0" in model[2].split() or request["weights"] or request["residual"]:
        return {"unsupported": "Only main effects and one random intercept."}
    response, group = model[1], model[3]
    terms = [term for term in re.findall(r"\w+", model[2]) if term != "1"]
    data = pd.DataFrame(request["data"]).dropna(subset=[response, *terms, group])

    # Coefficients carry R's names, and the first level in `factors` is the reference.
    x = pd.DataFrame({"(Intercept)": 1.0}, index=data.index)
    for term in terms:
        if term in request["factors"]:
            used = [level for level in request["factors"][term] if level in set(data[term])]
            for level in used[1:]:
                x[term + level] = 1.0 * (data[term] == level)
        else:
            x[term] = data[term]

    result = sm.MixedLM(data[response], x, data[group]).fit(reml=request["method"] == "REML")
    return {
        "coef": result.fe_params,
        "se": result.bse_fe,
        "loglik": result.llf,
        "sigma2": result.scale,
        "random": {group: {"terms": ["(Intercept)"], "cov": result.cov_re.to_numpy()}},
        "converged": result.converged,
    }
