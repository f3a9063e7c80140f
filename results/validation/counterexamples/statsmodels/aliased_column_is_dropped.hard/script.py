import pandas as pd
import statsmodels.formula.api as smf

file = pd.read_csv('data.csv', dtype=str, keep_default_na=False)
d = pd.DataFrame({'_all': [1] * len(file)})
d['g'] = [c or None for c in file['g']]
d['k'] = [c or None for c in file['k']]
d['y'] = [float(c or 'nan') for c in file['y']]
d['f'] = pd.Categorical([c or None for c in file['f']]).set_categories(['u99', 'u98', 'u97', 'u96'])
d['x'] = [float(c or 'nan') for c in file['x']]
d['x2'] = [float(c or 'nan') for c in file['x2']]

model = smf.mixedlm('y ~ 1 + f + x + x2', d, groups='_all', re_formula='0', vc_formula={'vc0': '0 + C(g)', 'vc1': '0 + C(k)'}, missing='drop')
fit = model.fit(reml=True)
print(fit.summary())
print('loglik', fit.llf, 'converged', fit.converged, 'scale', fit.scale)
print(fit.fe_params, fit.bse_fe, fit.cov_re, fit.vcomp, sep='\n')

# At the maximum: log-likelihood -53.00166382, from 30 rows
#   (Intercept): -1.624287, SE 0.7518719
#   fu98: 1.681672, SE 0.8056399
#   fu97: -1.218478, SE 0.8866514
#   fu96: -2.157015, SE 0.8738944
#   x: -1.057729, SE 0.3343967
#   x2: 0, SE 0
#   covariance of (Intercept) in g: 0.7746938
#   covariance of (Intercept) in k: 0.6671735
#   residual variance: 1.689508
