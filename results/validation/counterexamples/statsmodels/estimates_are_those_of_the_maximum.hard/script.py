import pandas as pd
import statsmodels.formula.api as smf

file = pd.read_csv('data.csv', dtype=str, keep_default_na=False)
d = pd.DataFrame({'_all': [1] * len(file)})
d['g'] = [c or None for c in file['g']]
d['t'] = [float(c or 'nan') for c in file['t']]
d['y'] = [float(c or 'nan') for c in file['y']]
d['f'] = pd.Categorical([c or None for c in file['f']]).set_categories(['a', 'b', 'c'])
d['x'] = [float(c or 'nan') for c in file['x']]

model = smf.mixedlm('y ~ 1 + f + x', d, groups='g', re_formula='1 + t', missing='drop')
fit = model.fit(reml=False)
print(fit.summary())
print('loglik', fit.llf, 'converged', fit.converged, 'scale', fit.scale)
print(fit.fe_params, fit.bse_fe, fit.cov_re, fit.vcomp, sep='\n')

# At the maximum: log-likelihood -58.52192309, from 29 rows
#   (Intercept): 0.2193595, SE 0.5875468
#   fb: -1.288334, SE 0.5033337
#   fc: -0.6485165, SE 0.4979247
#   x: 1.85921, SE 0.1986168
#   covariance of (Intercept), t in g: 0.8931716 3.892372 3.892372 16.96265
#   residual variance: 0.7268723
